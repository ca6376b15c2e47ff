// Package e2e holds the tests that use the product as a person does: the built binary in a
// terminal, on real processes. It also holds those that keep the repository's shape.
package e2e
