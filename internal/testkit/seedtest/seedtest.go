// Package seedtest gives the property tests of a package that imports it the same cases on every run.
// To explore others, run them with -rapid.seed=0.
package seedtest

import (
	"flag"

	_ "pgregory.net/rapid" // declares the flag
)

func init() { _ = flag.Set("rapid.seed", "1") }
