//go:build !linux

package realagent

import "log"

// Isolate exits: only Linux has network namespaces.
func Isolate() { log.Fatal("vendors' agents are run only on Linux, in a network namespace") }
