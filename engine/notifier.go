package engine

// SetWorkerNotifier names the function that Effects.NotifyWorker calls. It runs under the key's lock and must not wait.
func (ks *Keyspace) SetWorkerNotifier(notifyWorker func(db int, key string, v Value)) {
	ks.stopTheWorld(func() { ks.notifyWorker = notifyWorker })
}

// NotifyWorker reports that the key's value has work for someone outside the engine, as a stream with rules has. A
// value should call it from Tick, so that the worker finds it again after a restart, a promotion or a rename.
func (fx *Effects) NotifyWorker() {
	if notifyWorker := fx.tx.ks.notifyWorker; notifyWorker != nil {
		notifyWorker(fx.db, fx.entry.Key(), fx.entry.value)
	}
}
