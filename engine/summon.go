package engine

// SetWorkerNotifier names the function that Effects.NotifyWorker calls. It runs under the key's lock and must not wait.
func (ks *Keyspace) SetWorkerNotifier(summon func(db int, key string, v Value)) {
	ks.stopTheWorld(func() { ks.summon = summon })
}

// NotifyWorker reports that the key's value has work for someone outside the engine, as a stream with rules has. A value
// that summons from Tick is found under whatever name a restart, a promotion or a move has left it.
func (fx *Effects) NotifyWorker() {
	if summon := fx.tx.ks.summon; summon != nil {
		summon(fx.db, fx.entry.Key(), fx.entry.value)
	}
}
