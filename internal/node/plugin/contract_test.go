package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestLine1AGenerationIsWholeAndALeaseKeepsIt(t *testing.T) {
	gated(t, fileWith(spec("a"), spec("b")), func(t *testing.T, r *rig) {
		r.boot("a", "b")
		first := r.delegate()
		r.SetFile(fileWith(spec("c"), spec("d")), nil)
		r.pass("c")
		testkit.Same(t, r.delegate().got(), "a b")
		r.fail("d")
		testkit.Same(t, r.delegate().got(), "a b")
		r.after(firstBackoff)
		r.pass("c", "d")
		testkit.Same(t, r.delegate().got(), "c d")
		testkit.Same(t, first.got(), "a b")
	})
}

func TestLine2AFreshLocationHoldsWorkUntilItIsQuiet(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		w := r.delegate()
		r.settle(r.Add(spec("b"))) // during the activation, and after the work came
		r.pass("a")
		r.after(time.Second)
		testkit.Same(t, w.waiting(), true)
		r.pass("a", "b")
		r.after(quietPeriod - 1)
		r.SetFile(fileWith(spec("c")), nil)
		r.pass("c", "b")
		r.after(quietPeriod - 1)
		testkit.Same(t, w.waiting(), true)
		r.after(1)
		testkit.Same(t, w.got(), "c b")
	})
}

func TestLine2HoldsAgainAfterAnEviction(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		r.boot("a")
		r.after(idleTime)
		w := r.delegate()
		testkit.Same(t, r.state(), "activating 0/1 a=activating")
		r.pass("a")
		testkit.Same(t, w.waiting(), true)
		r.after(quietPeriod)
		testkit.Same(t, w.got(), "a")
	})
}

func TestLine2WithNoPluginsCostsOnlyTheQuietPeriod(t *testing.T) {
	gated(t, fileWith(), func(t *testing.T, r *rig) {
		w := r.delegate()
		r.after(quietPeriod)
		testkit.Same(t, w.launch(""), Launch{Profile: defaultProfile, Command: "agent", Args: []string{"acp"}, Env: []string{}, Permissions: config.Allow})
	})
}

func TestLine3LaterWorkNeverGetsAnOlderGeneration(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		r.boot("a")
		for _, c := range []struct {
			change func() (wire.Revision, error)
			then   string
		}{
			{func() (wire.Revision, error) { return r.Add(spec("b")) }, "a b"},
			{r.Reload, "a b"},
			{func() (wire.Revision, error) { return r.Remove("b") }, "a"},
		} {
			earlier := r.Required()
			revision, err := c.change() // returns with every gate shut
			r.settle(revision, err)
			w := r.delegate()
			testkit.Same(t, w.waiting(), true)
			if lease, err := r.Acquire(t.Context(), "", earlier); err != nil || lease.Revision != revision-1 {
				t.Fatalf("work received before the change: %+v, %v", lease, err)
			}
			r.pass(strings.Fields(c.then)...)
			testkit.Same(t, w.got(), c.then)
			testkit.Same(t, w.lease.Revision, revision)
		}
	})
}

func TestLine4EditsApplyInTheBackgroundAndConflate(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		r.boot("a")
		r.SetFile(fileWith(spec("a")), nil)
		testkit.Same(t, r.state(), "ready 1/1 a=ready")
		r.SetFile(fileWith(spec("b")), nil)
		testkit.Same(t, r.state(), "ready 1/2 b=activating")
		for i := range 1000 {
			r.SetFile(fileWith(spec(fmt.Sprint("v", i))), nil)
		}
		testkit.Same(t, r.Required(), 0)
		testkit.Same(t, r.delegate().got(), "a")
		r.pass("b", "v999")
		testkit.Same(t, r.state(), "ready 1002/1002 v999=ready")
		testkit.Same(t, r.started.Load(), 3)
	})
}

func TestLine5EvictionFreesOnlyItsOwnAndSparesWhatIsInUse(t *testing.T) {
	file := fileWith()
	file.Locations = map[wire.LocationName]config.Location{"api": {Dir: "/api"}}
	gated(t, file, func(t *testing.T, r *rig) {
		r.settle(r.Add(spec("a")))
		r.boot("a", "a")
		busy := r.delegateTo("api")
		r.after(3 * idleTime)
		testkit.Same(t, r.state(), "ready 2/2 a=ready | evicted 0/2 a=pending")
		testkit.Same(t, busy.lease.Dir, "/api")
		busy.lease.Release()
		busy.lease.Release()
		r.after(idleTime - 1)
		testkit.Same(t, r.state(), "ready 2/2 a=ready | evicted 0/2 a=pending")
		r.after(1)
		r.settle(r.Add(spec("b")))
		testkit.Same(t, r.state(), "evicted 0/3 a=pending b=pending | evicted 0/3 a=pending b=pending")
		w := r.delegate()
		r.boot("a", "b")
		testkit.Same(t, w.got(), "a b")
	})
}

func TestLine6AMissingProfileIsNeverReplaced(t *testing.T) {
	file := fileWith(spec("a"), optional("late"))
	file.Agent.Profile = "strict"
	gated(t, file, func(t *testing.T, r *rig) {
		w := r.delegate()
		r.print("a", `{"profiles": {"review": {}}}`)
		r.after(quietPeriod)
		testkit.Same(t, w.launch("review").Profile, "review")
		for _, name := range []wire.ProfileName{"strict", ""} {
			_, err := w.lease.Resolve(name)
			wantError(t, err, wire.ErrorAgentNotFound, `"strict"`, "default, review", "not loaded: late")
		}
		wantError(t, r.delegateTo("/etc").err, wire.ErrorLocationNotFound, "lists: default")
	})
}

func TestLine7AFailureFailsWorkAtOnceAndRetriesWithBackoff(t *testing.T) {
	gated(t, fileWith(spec("a"), spec("b")), func(t *testing.T, r *rig) {
		w := r.delegate()
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
			r.fail("a")
			wantError(t, w.err, wire.ErrorPluginFailed, `"a"`, "boom")
			r.after(seconds*time.Second - 1)
			testkit.Same(t, len(r.atGates()), 0)
			r.after(1)
			testkit.Same(t, r.state(), "failed 0/1 a=failed b=pending")
			w = r.delegate()
		}
		r.pass("a")
		testkit.Same(t, r.state(), "activating 0/1 a=ready b=activating")
		w = r.delegate()
		r.boot("b")
		testkit.Same(t, w.got(), "a b")
	})
}

func TestLine7AHangOrRubbishIsAFailure(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		w := r.delegate()
		r.after(time.Minute)
		wantError(t, w.err, wire.ErrorPluginFailed, `"a"`, "timed out after 1m0s")
		r.settle(r.Reload()) // skips the backoff
		w = r.delegate()
		r.print("a", "rubbish")
		wantError(t, w.err, wire.ErrorPluginFailed, `"a"`, "invalid output")
	})
}

func TestLine7AFailedReloadKeepsTheLastGoodGeneration(t *testing.T) {
	gated(t, fileWith(), func(t *testing.T, r *rig) {
		r.boot()
		earlier := r.Required()
		r.settle(r.Add(spec("bad")))
		w := r.delegate()
		r.fail("bad")
		wantError(t, w.err, wire.ErrorPluginFailed, `"bad"`)
		r.after(2 * idleTime) // an eviction would hide the failure
		testkit.Same(t, r.state(), "degraded 1/2 bad=failed")
		wantError(t, r.delegate().err, wire.ErrorPluginFailed, `"bad"`)
		if lease, err := r.Acquire(t.Context(), "", earlier); err != nil || lease.Revision != 1 {
			t.Fatalf("%+v, %v", lease, err)
		}
		r.settle(r.Remove("bad"))
		testkit.Same(t, r.state(), "ready 3/3")
	})
}

func TestLine7RemovingAHungPluginFreesTheWorkThatWaits(t *testing.T) {
	gated(t, fileWith(), func(t *testing.T, r *rig) {
		r.boot()
		r.settle(r.Add(spec("hung")))
		w := r.delegate()
		r.settle(r.Remove("hung"))
		testkit.Same(t, w.got(), "")
	})
}

func TestLine7AnOlderRevisionsFailureIsNotLaterWorks(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		before := r.delegate()
		r.settle(r.Reload())
		after := r.delegate()
		r.fail("a")
		wantError(t, before.err, wire.ErrorPluginFailed)
		r.boot("a")
		testkit.Same(t, after.got(), "a")
	})
}

func TestLine7AnOptionalPluginNeverBlocks(t *testing.T) {
	gated(t, fileWith(optional("slow"), spec("a")), func(t *testing.T, r *rig) {
		w := r.delegate()
		r.boot("a")
		r.fail("slow")
		testkit.Same(t, r.state(), "ready 1/1 slow=failed a=ready")
		r.after(firstBackoff)
		r.pass("slow")
		testkit.Same(t, r.delegate().got(), "slow a")
		testkit.Same(t, w.got(), "a")

		r.settle(r.Reload())
		r.pass("a")
		r.settle(r.Reload())
		testkit.Same(t, len(r.atGates()), 2) // the first run of slow has been stopped
	})
}

func TestLine8AWaiterThatLeavesEndsOnlyItsWait(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		cancelled := r.delegate()
		cancelled.cancel()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.Acquire(ctx, "", 0)
		if cancelled.waiting() || !errors.Is(cancelled.err, context.Canceled) || !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("%v, %v", cancelled.err, err)
		}
		r.boot("a")
		testkit.Same(t, r.state(), "ready 1/1 a=ready")
		testkit.Same(t, r.started.Load(), 1)
		r.after(idleTime)
		testkit.Same(t, r.state(), "evicted 0/1 a=pending") // so neither kept a lease
	})
}

func TestLine9ObservingNeverWaitsOrMisleads(t *testing.T) {
	gated(t, fileWith(spec("a"), spec("b")), func(t *testing.T, r *rig) {
		shows := func(state, waitingOn string) {
			t.Helper()
			testkit.Same(t, []string{r.state(), r.WaitingOn("")}, []string{state, waitingOn})
			if r.changes.Swap(0) == 0 {
				t.Fatalf("no OnChange for %s", state)
			}
		}
		shows("activating 0/1 a=activating b=pending", "0/2: a")
		r.after(2 * time.Second)
		r.print("a", `{"env": {"TOKEN": "value"}, "profiles": {"p": {}}, "mcp_servers": {"s": {"command": "x"}}}`)
		shows("activating 0/1 a=ready b=activating", "1/2: b")
		testkit.Same(t, r.Readiness()[0].Plugins[0], wire.Plugin{Name: "a", Kind: wire.PluginExec, State: wire.PluginReady, DurationMS: 2000,
			Contributed: wire.Contributed{Env: []string{"TOKEN"}, Profiles: []wire.ProfileName{"p"}, MCPServers: []string{"s"}}})

		r.settle(r.Add(spec("c")))
		shows("activating 0/2 a=ready b=activating c=pending", "1/3: b")
		r.pass("b", "a", "b")
		w := r.delegate()
		r.fail("c")
		shows("failed 1/2 a=ready b=ready c=failed", "2/3: c")
		if !errors.Is(w.err, errBoom) || r.Readiness()[0].Plugins[2].Error != "boom" {
			t.Fatalf("the cause was lost: %v", w.err)
		}
		r.settle(r.Remove("c"))
		r.pass("a", "b")
		shows("activating 3/3 a=ready b=ready", "2/2: settling")
		r.after(quietPeriod)
		shows("ready 3/3 a=ready b=ready", "")
		r.settle(r.Reload())
		shows("activating 3/4 a=activating b=pending", "0/2: a")
		r.pass("a", "b")
		shows("ready 4/4 a=ready b=ready", "")
		r.after(idleTime)
		shows("evicted 0/4 a=pending b=pending", "0/2: a")
	})
}
