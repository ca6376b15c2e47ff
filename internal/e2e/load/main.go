// Load measures a v1 hub and the dashboard as real processes, and prints each figure beside its target.
//
//	go run ./internal/e2e/load -against /path/to/openab-cp
//
// It takes no address: load goes only to hubs that it starts itself, on loopback. Every burst is
// bounded in count and time, and a refusal or a lost connection fails the scenario. It needs Linux.
// The same scenarios run as benchmarks: go test ./internal/e2e/load -run '^$' -bench .
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit/bintest"
)

const maxScale = 5

func main() {
	hub := flag.String("hub", "", "the hub to measure, as a `command` that takes -c FILE (default: this checkout's)")
	against := flag.String("against", "", "a second hub's `command`, to compare CPU with")
	only := flag.String("only", "", "run the scenarios whose names match this `regexp`")
	scale := flag.Float64("scale", 1, fmt.Sprintf("below 1, a shorter run; up to %d, more time for a slow machine", maxScale))
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return err != nil || !pattern.MatchString(s.name) })
	if len(chosen) == 0 || flag.NArg() > 0 || !(*scale > 0 && *scale <= maxScale) {
		flag.Usage()
		fmt.Fprintln(os.Stderr, "Scenarios:")
		for _, s := range scenarios {
			fmt.Fprintf(os.Stderr, "  %-18s %s\n", s.name, s.title)
		}
		os.Exit(2)
	}
	fmt.Printf("%s/%s, %d CPUs, %s, scale %g\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), *scale)
	m := meter{hub: strings.Fields(*hub), against: strings.Fields(*against), scale: *scale}
	m.report = func(f figure) { fmt.Println(strings.TrimRight("  "+f.String(), " ")) }
	failed := false
	for _, s := range chosen {
		failed = !runAlone(s, m) || failed
	}
	if failed {
		os.Exit(1)
	}
}

// runAlone runs a scenario outside go test, and reports whether it could be measured.
func runAlone(s scenario, m meter) bool {
	fmt.Printf("\n%s: %s\n", s.name, s.title)
	t, done, start := new(standalone), make(chan struct{}), time.Now()
	go func() {
		defer close(done)
		defer t.cleanUp()
		m.TB = t
		m.run(s)
	}()
	<-done
	fmt.Printf("  (%.0f s)\n", time.Since(start).Seconds())
	return !t.failed
}

func (m meter) run(s scenario) {
	if len(m.hub) == 0 {
		m.hub = bintest.OurHub(m)
	}
	m.Setenv("INFLIGHT_LOG", "warn") // the level at which a stock hub runs here
	s.measure(m)
}

// standalone is as much of a [testing.TB] as the scenarios and their helpers call.
type standalone struct {
	testing.TB
	failed   bool
	cleanups []func()
}

func (s *standalone) Helper()                  {}
func (s *standalone) Failed() bool             { return s.failed }
func (s *standalone) Cleanup(cleanup func())   { s.cleanups = append(s.cleanups, cleanup) }
func (s *standalone) Setenv(key, value string) { _ = os.Setenv(key, value) }
func (s *standalone) Fatal(args ...any)        { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *standalone) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *standalone) Fatalf(format string, args ...any) {
	s.Logf("Error: "+format, args...)
	s.failed = true
	runtime.Goexit()
}

func (s *standalone) cleanUp() {
	for _, cleanup := range s.cleanups {
		defer cleanup()
	}
}
