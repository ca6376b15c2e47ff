//go:build released

package released

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/ptytest"
	"inflight/internal/testkit/relaytest"
	"inflight/model/wire"
)

type build string

const (
	released build = "released"
	today    build = "today"
)

var builds = []build{released, today}

// home is one user's machine, on which both builds are installed.
type home struct {
	*bintest.Fleet
	t *testing.T
}

func newHome(t *testing.T) home { return home{bintest.New(t), t} }

func (h home) binary(b build) string {
	if b == released {
		return filepath.Join(releasedSource, "inflight")
	}
	return bintest.Binary(h.t)
}

func (h home) as(b build) *bintest.Fleet { return h.Using(h.binary(b)) }

// succeed runs a command that must exit 0, and returns what it printed.
func (h home) succeed(b build, args ...string) string {
	h.t.Helper()
	out := h.as(b).Run(nil, args...)
	if out.Code != 0 {
		h.t.Fatalf("%s %q exited %d:\n%s%s", b, args, out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

func (h home) wantIn(text string, parts ...string) {
	h.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// cast says which build plays each part.
type cast struct{ hub, worker, primary build }

func (c cast) String() string {
	return fmt.Sprintf("hub=%s,worker=%s,primary=%s", c.hub, c.worker, c.primary)
}

// eachCast includes the release on its own, which shows that what a test expects is the released behaviour.
func eachCast(t *testing.T, test func(*testing.T, cast)) {
	for _, hub := range builds {
		for _, worker := range builds {
			for _, primary := range builds {
				c := cast{hub, worker, primary}
				t.Run(c.String(), func(t *testing.T) {
					t.Parallel()
					test(t, c)
				})
			}
		}
	}
}

// fleet is a hub with a history, the worker db-1 and the operator's primary, each on a link that can be cut.
type fleet struct {
	home
	hub                     *bintest.Hub
	primary                 *bintest.Runtime
	workerLink, primaryLink *relaytest.Relay
}

const workerSlots = 4

// startFleet also lets in any other workers that are named, for the test to start.
func startFleet(t *testing.T, c cast, others ...wire.AgentName) *fleet {
	f := &fleet{home: newHome(t)}
	identities := []bintest.Identity{{Name: "laptop", Type: wire.Observer}, {Name: "oncall", Type: wire.Primary, Operator: true}}
	for _, name := range append(others, "db-1") {
		identities = append(identities, bintest.Identity{Name: name, Type: wire.Worker})
	}
	f.hub = f.as(c.hub).StartHub(bintest.HubOptions{TOML: "[history]\npath = \"history.db\"\n", Identities: identities})
	f.workerLink = f.startWorker(c.worker, "db-1", workerSlots)
	f.primaryLink = relaytest.Start(t, f.hub.Address)
	f.primary = f.as(c.primary).StartRuntime(f.hub, bintest.RuntimeOptions{Name: "oncall", URL: f.primaryLink.URL()})
	return f
}

func (f *fleet) startWorker(b build, name wire.AgentName, slots int) *relaytest.Relay {
	link := relaytest.Start(f.t, f.hub.Address)
	f.as(b).StartRuntime(f.hub, bintest.RuntimeOptions{
		Name: name, URL: link.URL(), Slots: slots, Agent: acptest.Command(), TOML: fmt.Sprintf("working_dir = %q\npermissions = \"ask\"", f.Dir),
	})
	return link
}

// reading and acting add the flags that reach the fleet.
func (f *fleet) reading(args ...string) []string {
	return slices.Concat(args, f.hub.ObserverFlags("laptop"))
}

func (f *fleet) acting(args ...string) []string {
	return append(f.reading(args...), "--socket", f.primary.Socket)
}

func (f *fleet) spawn(id wire.DelegationID, prompt string) wire.Handle {
	f.t.Helper()
	reply, err := f.primary.Ask(wire.SpawnOp{DelegationID: id, Request: wire.Request{Target: wire.ByName("db-1"), Prompt: prompt, DeadlineSecs: 1800}})
	spawned, ok := reply.(wire.SpawnedReply)
	if !ok {
		f.t.Fatalf("spawning %s: %v, %v", id, reply, err)
	}
	return spawned.Handle
}

// spawnAgent also waits until the agent runs, and returns its process id.
func (f *fleet) spawnAgent(id wire.DelegationID, prompt string) (wire.Handle, int) {
	f.t.Helper()
	file := f.Path(string(id) + ".pid")
	return f.spawn(id, "@pid "+file+"\n"+prompt), acptest.Pid(f.t, file)
}

// wantEnding checks what the initiator is told.
func (f *fleet) wantEnding(handle wire.Handle, status wire.Status, result string) {
	f.t.Helper()
	reply, err := f.primary.Ask(wire.AwaitOp{Handle: handle})
	if ending, _ := reply.(wire.TerminalReply); ending.Status != status || !strings.Contains(wire.Text(ending.Result), result) {
		f.t.Fatalf("want %s with %q; the initiator was told %+v, %v", status, result, reply, err)
	}
}

// awaitRow waits until one build's describe gives a row that satisfies holds.
func (f *fleet) awaitRow(b build, id wire.DelegationID, what string, holds func(wire.Detail) bool) (row wire.Detail) {
	f.t.Helper()
	args := f.reading("describe", string(id), "-o", "json")
	testkit.Eventually(f.t, fmt.Sprintf("%s is %s", id, what), func() bool {
		row = wire.Detail{}
		return wire.Unmarshal([]byte(f.as(b).Run(nil, args...).Stdout), &row) == nil && holds(row)
	})
	return row
}

func (f *fleet) awaitState(b build, id wire.DelegationID, state wire.State) wire.Detail {
	f.t.Helper()
	return f.awaitRow(b, id, string(state), func(row wire.Detail) bool { return row.State == state })
}

type screen struct {
	*ptytest.Terminal
	t     *testing.T
	build build
}

func (h home) open(b build, args ...string) screen {
	h.t.Helper()
	return screen{ptytest.Start(h.t, h.as(b).Command(args...), ptytest.Options{Width: 200, Height: 44}), h.t, b}
}

// beginAct presses an act's key, and waits for its dialog.
func (s screen) beginAct(key, dialog string) {
	s.t.Helper()
	s.Act(key, dialog, regexp.MustCompile(dialog).MatchString)
}

// openForm opens the form for a new delegation, whose target is by default the only worker.
func (s screen) openForm(target string) {
	s.t.Helper()
	s.beginAct("n", `Target +`+target)
}

// spawn sends the form to the only worker, and returns the new delegation's id once its page is open.
func (s screen) spawn(target, prompt string) wire.DelegationID {
	s.t.Helper()
	s.openForm(target)
	if s.build == released { // its form starts in Target
		s.Type("\t")
	}
	s.Type("\x1b[200~" + prompt + "\x1b[201~\x13")
	return wire.DelegationID(regexp.MustCompile(`╭─ (\S+) #\d+ ─`).FindStringSubmatch(s.See(`Started \S+ on `+target, `╭─ \S+ #\d+ ─`, `esc back`))[1])
}

func (s screen) quit() {
	s.t.Helper()
	s.Type("q")
	// The release asks if its socket has yet to tell it of an ending that the screen already shows.
	asks := func(shown string) bool { return strings.Contains(shown, "Quit?") }
	if s.build == released && asks(s.Until("a question, or no dashboard", func(shown string) bool { return asks(shown) || !strings.Contains(shown, "1 Overview") })) {
		s.Type("y")
	}
	s.Restored()
	if code := s.ExitCode(); code != 0 {
		s.t.Errorf("exit code %d:\n%s", code, s.Screen())
	}
}

// wantAllOf checks that JSON has every value of the released JSON, in the same place. It may have more fields.
func wantAllOf(t *testing.T, what, releasedJSON, todaysJSON string) {
	t.Helper()
	var old, now any
	testkit.Must(t, json.Unmarshal([]byte(releasedJSON), &old), json.Unmarshal([]byte(todaysJSON), &now))
	for _, difference := range lost(what, old, now) {
		t.Error(difference)
	}
}

func lost(path string, old, now any) (differences []string) {
	oldObject, isObject := old.(map[string]any)
	nowObject, stillObject := now.(map[string]any)
	oldList, isList := old.([]any)
	nowList, _ := now.([]any)
	switch {
	case isObject && stillObject:
		for key, value := range oldObject {
			differences = append(differences, lost(path+"."+key, value, nowObject[key])...)
		}
	case isList && len(oldList) == len(nowList):
		for i, value := range oldList {
			differences = append(differences, lost(fmt.Sprintf("%s[%d]", path, i), value, nowList[i])...)
		}
	case !reflect.DeepEqual(old, now):
		differences = append(differences, fmt.Sprintf("%s was %v, and is now %v", path, old, now))
	}
	return differences
}
