package engine

// SetSummoner names the function that Effects.Summon calls. It runs under the key's lock and must not wait.
func (ks *Keyspace) SetSummoner(summon func(db int, key string, v Value)) {
	ks.stopTheWorld(func() { ks.summon = summon })
}

// Summon reports that the key's value has work for someone outside the engine, as a stream with rules has. A value
// that summons from Tick is found under whatever name a restart, a promotion or a move has left it.
func (fx *Effects) Summon() {
	if summon := fx.tx.ks.summon; summon != nil {
		summon(fx.db, fx.entry.Key(), fx.entry.value)
	}
}
