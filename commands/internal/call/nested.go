package call

import "github.com/ninegrid/ninegrid/internal/resp"

// A Nested runs commands as steps of a transaction that is under way, with one user's rights, and gives their replies
// as values. Rules and scripts call commands through it.
type Nested interface {
	// Admit makes a command the next one to run, and checks the user's right to it.
	Admit(sp *Spec, args [][]byte) error
	// Perform runs the admitted command. A rule's transaction holds all the keys that it can open.
	Perform() error
	// Attempt runs an admitted command that only reads. It returns engine.ErrRelock for a key that is not held.
	Attempt() error
	// Reply returns the reply of the command that last ran without an error.
	Reply() (resp.Value, error)
}
