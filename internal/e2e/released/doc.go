// Package released holds today's build to what the last release promised. It builds that release from
// this repository's history, runs the two beside each other in every role, and opens the files that
// the released binary writes. It needs git, tar and a clone that is not shallow.
//
//	go test -tags released ./internal/e2e/released
package released
