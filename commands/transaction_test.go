package commands

import "testing"

func TestTransactionStates(t *testing.T) {
	c := newClient(t)
	c.want("EXEC", "(error) ERR EXEC without MULTI")
	c.want("DISCARD", "(error) ERR DISCARD without MULTI")
	c.want("MULTI", "OK")
	c.want("MULTI", "(error) ERR MULTI calls can not be nested")
	c.want("WATCH k", "(error) ERR WATCH inside MULTI is not allowed")
	c.want("UNWATCH", "QUEUED")
	c.want("EXEC", "[OK]")

	c.want("MULTI", "OK")
	c.want("NOPE a b", "(error) ERR unknown command 'NOPE', with args beginning with: 'a' 'b' ")
	c.want("EXEC", "(error) EXECABORT Transaction discarded because of previous errors.")
}
