// Package termquiet stops Bubble Tea from querying the terminal while it initialises, which
// stalls every command for five seconds on a terminal that does not answer.
//
// It must import only os: Go then runs its init before Bubble Tea's.
package termquiet

import "os"

var term, wasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. main calls it first.
func Restore() {
	if wasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
