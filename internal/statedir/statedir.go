// Package statedir says where inflight keeps what it remembers for a user.
package statedir

import (
	"os"
	"path/filepath"
)

// Path returns the place of a file in the XDG state directory, or "" when the user has no home.
// It creates nothing.
func Path(name string) string {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "inflight", name)
}
