// Package wakeup lets one goroutine tell another that there is work.
package wakeup

// Send leaves a token in a channel of one, unless one is there. It never blocks.
func Send(tokens chan<- struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}
