package soak

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
)

func (f *fleet) processes() map[string]*bintest.Process {
	all := map[string]*bintest.Process{"hub": f.hub.Process}
	for _, m := range f.members() {
		all[string(m.name)] = m.Process
	}
	return all
}

// settles fails the test with the last complaint, unless there comes a moment with none.
func (f *fleet) settles(complaint func() string) {
	f.t.Helper()
	last, deadline := "", time.Now().Add(bintest.Watchdog/2)
	testkit.Eventually(f.t, "the fleet settles", func() bool {
		last = complaint()
		return last == "" || time.Now().After(deadline)
	})
	if last != "" {
		f.t.Error(last)
	}
}

// holdings measures every process once all its agents have gone.
func (f *fleet) holdings() map[string]bintest.Usage {
	f.t.Helper()
	f.settles(f.strays)
	all := map[string]bintest.Usage{}
	for name, p := range f.processes() {
		usage, err := bintest.UsageOf(p.PID())
		if err != nil {
			f.t.Fatalf("%s: %v", name, err)
		}
		pooled := storeDescriptors(p.PID())
		if pooled > maxStoreDescriptors {
			f.t.Errorf("%s has the store open %d times", name, pooled)
		}
		usage.Descriptors -= pooled
		all[name] = usage
	}
	return all
}

// The store's readers are a bounded pool that grows with use, so their descriptors are counted apart.
const maxStoreDescriptors = 24

func storeDescriptors(pid int) (count int) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		if file, _ := os.Readlink(link); strings.HasPrefix(filepath.Base(file), "history.db") {
			count++
		}
	}
	return count
}

// strays names what runs in the fleet's directory beside the hub and the runtimes. It finds the
// orphans of a killed worker too, which are no one's children.
func (f *fleet) strays() string {
	own := map[int]bool{}
	for _, p := range f.processes() {
		own[p.PID()] = true
	}
	dir, _ := filepath.EvalSymlinks(f.Dir)
	var found strings.Builder
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
		if cwd, _ := os.Readlink(link); cwd == dir && !own[pid] {
			argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			fmt.Fprintf(&found, "process %d is left: %s\n", pid, bytes.ReplaceAll(argv, []byte{0}, []byte{' '}))
		}
	}
	return found.String()
}

func (f *fleet) checkHoldings(before map[string]bintest.Usage) {
	f.t.Helper()
	var after map[string]bintest.Usage
	f.settles(func() (complaint string) {
		after = f.holdings()
		for name, now := range after {
			if was := before[name]; now.Descriptors > was.Descriptors || now.Children > was.Children {
				complaint += fmt.Sprintf("%s began with %+v and ends with %+v\n", name, was, now)
			}
		}
		return complaint
	})
	for _, name := range longLived {
		was, now := before[name], after[name]
		f.t.Logf("%s: descriptors %d → %d, children %d → %d, RSS %d → %d MB",
			name, was.Descriptors, now.Descriptors, was.Children, now.Children, was.RSS/1e6, now.RSS/1e6)
	}
}

// longLived are the processes whose goroutines are counted.
var longLived = []string{"worker-0", "primary-0", "hub"}

var (
	createdBy = regexp.MustCompile(`(?m)^created by (\S+)`)
	atWork    = regexp.MustCompile(`^goroutine \d+ [^[]*\[(running|runnable)`)
)

type goroutine struct {
	creator string
	atWork  bool // a leaked one waits
}

// goroutines lists those of each long-lived process. It ends those processes: SIGQUIT is how to
// ask a Go program that has no debug endpoint. The links are stalled meanwhile, so that none
// reacts to the end of another.
func (f *fleet) goroutines() map[string][]goroutine {
	f.t.Helper()
	processes, all := f.processes(), map[string][]goroutine{}
	f.heal()
	for _, m := range f.members() {
		m.relay.Stall(bintest.Watchdog)
		defer m.relay.Cut()
	}
	for _, name := range longLived {
		processes[name].Signal(syscall.SIGQUIT)
	}
	for _, name := range longLived {
		p := processes[name]
		p.Wait()
		log := p.Log()
		for stack := range strings.SplitSeq(log[max(0, strings.LastIndex(log, "SIGQUIT: quit")):], "\n\n") {
			if by := createdBy.FindStringSubmatch(stack); by != nil && !strings.HasPrefix(by[1], "runtime.") {
				all[name] = append(all[name], goroutine{by[1], atWork.MatchString(stack)})
			}
		}
		if len(all[name]) == 0 {
			f.t.Fatalf("%s printed no goroutines", name)
		}
	}
	return all
}

// A dump can catch the goroutines of a connection that has just closed, before they have seen it
// close. A leak for each delegation, or for each new link, leaves more than this.
const closingGoroutines = 2

// checkGoroutines compares those that wait now with all that a fresh process had.
func (f *fleet) checkGoroutines(fresh map[string][]goroutine) {
	f.t.Helper()
	after := f.goroutines()
	for _, name := range longLived {
		was, now := fresh[name], slices.DeleteFunc(after[name], func(g goroutine) bool { return g.atWork })
		f.t.Logf("%s: goroutines %d → %d", name, len(was), len(now))
		if len(now) > len(was)+closingGoroutines {
			f.t.Errorf("%s began with\n%v\nand ends with\n%v", name, byCreator(was), byCreator(now))
		}
	}
}

func byCreator(goroutines []goroutine) map[string]int {
	counts := map[string]int{}
	for _, g := range goroutines {
		counts[g.creator]++
	}
	return counts
}
