// Package testkit holds the checks and waits that every package's tests share. Its subpackages
// start real or scripted parts of a fleet on loopback. Only tests and test tools import them.
package testkit

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Watchdog bounds every wait. It is far longer than any wait should be, for loaded machines.
const Watchdog = 90 * time.Second

// T is the part of [testing.TB] that can fail a test.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must ends the test if any of errs is not nil.
func Must(t T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%v", err)
	}
}

// Same ends the test unless got equals want.
func Same[V any](t T, got, want V, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// Mentions ends the test unless err is not nil, and says each of the phrases.
func Mentions(t T, err error, phrases ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(err.Error(), phrase) }) {
		t.Fatalf("got %v, want an error with %q", err, phrases)
	}
}

// Eventually returns once holds does, and ends the test at the [Watchdog].
// It polls, so keep it for conditions that nothing announces, such as another process's.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Watchdog)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Value returns the result of a call that cannot fail with the test's input, and panics if it did.
func Value[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}
