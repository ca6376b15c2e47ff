package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

func TestTheLaterPluginWinsExceptOverAStricterMode(t *testing.T) {
	file := fileWith(spec("a"), spec("b"))
	file.Agent.Permissions = config.Ask
	gated(t, file, func(t *testing.T, r *rig) {
		r.print("a", `{"env": {"A": "a", "X": "a"}, "instructions": "one", "mcp_servers": {"s": {"command": "/a"}},
			"profiles": {"p": {"command": "old", "permissions": "deny"}, "loose": {"args": [], "permissions": "allow"}}}`)
		r.print("b", `{"env": {"X": "b"}, "instructions": "two", "mcp_servers": {"s": {"command": "./b"}},
			"profiles": {"p": {"command": "new", "instructions": "three", "permissions": "allow"}}}`)
		r.after(quietPeriod)
		w := r.delegate()
		want := Launch{Profile: "p", Command: "new", Env: []string{"A=a", "X=b"}, Instructions: "one\n\ntwo\n\nthree",
			Permissions: config.Deny, MCPServers: []MCPServer{{Name: "s", Transport: Stdio, Command: "/home/b"}}}
		testkit.Same(t, w.launch("p"), want)
		want.Profile, want.Command, want.Args, want.Instructions, want.Permissions = "loose", "agent", []string{}, "one\n\ntwo", config.Ask
		testkit.Same(t, w.launch("loose"), want)
	})
}

func TestAStricterModeInTheFileDoesNotWaitForPlugins(t *testing.T) {
	file := fileWith(spec("a"))
	gated(t, file, func(t *testing.T, r *rig) {
		r.boot("a")
		file.Agent.Permissions = config.Deny
		r.SetFile(file, nil)
		testkit.Same(t, r.delegate().launch("").Permissions, config.Deny)
	})
}

func TestEditsToLocations(t *testing.T) {
	file := fileWith(spec("a"))
	gated(t, file, func(t *testing.T, r *rig) {
		r.boot("a")
		listing := func(dir string) config.Runtime {
			edited := file
			edited.Locations = map[wire.LocationName]config.Location{"api": {Dir: dir}}
			return edited
		}
		r.SetFile(listing("/api"), nil)
		testkit.Same(t, r.state(), "activating 0/1 a=activating | ready 1/1 a=ready")
		r.boot("a")
		r.SetFile(listing("/moved"), nil)
		before := r.delegateTo("api")
		r.pass("a", "a")
		testkit.Same(t, []string{before.lease.Dir, r.delegateTo("api").lease.Dir}, []string{"/api", "/moved"})
		r.settle(r.Reload())
		waiter := r.delegateTo("api")
		r.SetFile(file, nil)
		testkit.Same(t, len(r.atGates()), 1)
		wantError(t, waiter.err, wire.ErrorLocationNotFound, `"api"`)
		testkit.Same(t, before.got(), "a")
		before.lease.Release()
	})
}

func TestARunTimePluginStandsInForTheFilesOfThatName(t *testing.T) {
	gated(t, fileWith(spec("a"), spec("b")), func(t *testing.T, r *rig) {
		r.boot("a", "b")
		r.settle(r.Add(wire.PluginSpec{Name: "a", Command: "patched"}))
		r.pass("patched", "b")
		r.settle(r.Remove("a"))
		r.pass("a", "b")
		testkit.Same(t, r.delegate().got(), "a b")
	})
}

func TestRefusedChangesRaiseNoRevision(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		for i := range config.MaxPlugins {
			r.settle(r.Add(spec(fmt.Sprint("p", i))))
		}
		before := r.Required()
		errorOf := func(_ wire.Revision, err error) error { return err }
		for words, err := range map[string]error{
			"remove one first":    errorOf(r.Add(spec("more"))),
			"command is required": errorOf(r.Add(wire.PluginSpec{Name: "x"})),
			"plain text":          errorOf(r.Add(spec("\x1b[2J"))),
			"worker's file":       errorOf(r.Remove("a")),
			"are: p0, p1":         errorOf(r.Remove("none")),
		} {
			testkit.Mentions(t, err, words)
		}
		testkit.Same(t, r.Required(), before)
	})
}

func TestCloseEndsWaitsAndPlugins(t *testing.T) {
	gated(t, fileWith(optional("o"), spec("a")), func(t *testing.T, r *rig) {
		w := r.delegate()
		r.Close()
		testkit.Same(t, len(r.atGates()), 0)
		_, err := r.Reload()
		for _, err := range []error{w.err, r.delegate().err, err} {
			testkit.Same(t, errors.Is(err, ErrClosed), true)
		}
	})
}

func TestReadinessFitsAFrameAtTheLimits(t *testing.T) {
	file := fileWith()
	file.Locations = map[wire.LocationName]config.Location{}
	for i := range config.MaxLocations {
		file.Locations[wire.LocationName(fmt.Sprintf("%064d", i))] = config.Location{Dir: "/"}
	}
	failure := withStderr(errBoom, strings.Repeat("\x01", 4096))
	synctest.Test(t, func(t *testing.T) {
		m := newManager(Options{}, func(context.Context, job) (contribution, error) { return contribution{}, failure })
		defer m.Close()
		for i := range config.MaxPlugins {
			file.Plugins = append(file.Plugins, optional(fmt.Sprintf("f%063d", i)))
			_, _ = m.Add(optional(fmt.Sprintf("r%063d", i)))
		}
		m.SetFile(file, nil)
		synctest.Wait()
		report := m.Readiness()
		encoded, _ := wire.Marshal(report)
		if len(encoded) > wire.MaxFrameBytes-1024 || !strings.HasPrefix(report[0].Plugins[2*config.MaxPlugins-1].Error, "boom") {
			t.Errorf("%d bytes, %+v", len(encoded), report[0].Plugins[0])
		}
	})
}

func TestARemovedPluginRunsNoFurther(t *testing.T) {
	gated(t, fileWith(spec("a")), func(t *testing.T, r *rig) {
		for _, added := range []wire.PluginSpec{optional("running"), spec("b"), optional("next"), spec("last")} {
			r.settle(r.Add(added))
		}
		r.pass("a", "a")
		testkit.Same(t, len(r.atGates()), 2)
		started := r.started.Load()
		for _, name := range []wire.PluginName{"running", "next", "last"} {
			r.settle(r.Remove(name))
		}
		testkit.Same(t, len(r.atGates()), 1)
		w := r.delegate()
		r.pass("b")
		r.boot("a", "b")
		testkit.Same(t, w.got(), "a b")
		testkit.Same(t, r.started.Load()-started, 2)
	})
}

func TestAPluginsRowCanSetEveryField(t *testing.T) {
	gave, err := parseOutput([]byte(`{"profiles": {"p": {}}, "mcp_servers": {"s": {"command": "c"}}, "env": {"A": "b"}, "instructions": "i"}`))
	testkit.Same(t, err, nil)
	gave.tools = 1
	s := step{spec: fieldguard.Full[wire.PluginSpec](), state: wire.PluginFailed, err: errBoom, took: time.Second, gave: gave}
	testkit.Same(t, strings.Join(fieldguard.Unset(s.describe()), " "), "")
}
