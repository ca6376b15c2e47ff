//go:build released

package released

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/sockettest"
	"inflight/model"
	"inflight/model/wire"
)

var allReleased = cast{released, released, released}

func (h home) read(path string) string {
	h.t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(h.t, err)
	return string(content)
}

// work leaves a row of each kind, one of them live, and a cordon. It returns their ids.
func (f *fleet) work() []wire.DelegationID {
	f.wantEnding(f.spawn("long", "@plan Read|Write\n@usage 1200 0.25\n@edit naïve.txt\n@repeat 5000 é\n"+strings.Repeat("日本語 ", 2000)), wire.Completed, "é")
	f.wantEnding(f.spawn("broken", "@stderr oh no\n@fail no disk"), wire.Failed, "")
	f.decides(released)
	f.cancels(released)
	f.spawn("live", "@edit 0043.sql\n@hang psql")
	f.awaitRow(released, "live", "in psql", func(row wire.Detail) bool { return len(row.Ledger) == 2 })
	f.succeed(released, f.acting("cordon", "db-1", "--yes", "--reason", "disk is full")...)
	return []wire.DelegationID{"long", "broken", "approve-released", "deny-released", "cancel-released", "live"}
}

// onCopy starts a hub and a primary of one build on a copy of a stopped fleet's history.
func (f *fleet) onCopy(b build) *fleet {
	name := string(b) + ".db"
	for _, suffix := range []string{"", "-wal"} {
		if content, err := os.ReadFile(f.Path("history.db" + suffix)); !errors.Is(err, fs.ErrNotExist) {
			testkit.Must(f.t, err)
			f.Write(name+suffix, string(content))
		}
	}
	other := &fleet{home: f.home}
	other.hub = f.as(b).StartHub(bintest.HubOptions{TOML: fmt.Sprintf("[history]\npath = %q\n", name), Identities: f.hub.Identities()})
	other.primary = f.as(b).StartRuntime(other.hub, bintest.RuntimeOptions{Name: "oncall"})
	return other
}

func (f *fleet) recall(ref wire.Ref) string {
	f.t.Helper()
	reply, err := f.primary.Ask(wire.RecallOp{Ref: ref})
	if _, refused := reply.(wire.ErrorReply); refused || err != nil {
		f.t.Fatalf("recalling %s: %v, %v", ref.ID, reply, err)
	}
	return string(testkit.Value(wire.Marshal(reply)))
}

func TestAReleasedHistoryReadsTheSameToday(t *testing.T) {
	for name, end := range map[string]func(*bintest.Hub){"stopped": func(h *bintest.Hub) { h.Stop() }, "killed": (*bintest.Hub).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, allReleased)
			ids := f.work()
			// A released hub stores what it knows before it answers from its history.
			f.wantIn(f.succeed(released, f.reading("history", "--notes")...), "disk is full")
			end(f.hub)

			old, now := f.onCopy(released), f.onCopy(today)
			same := func(args ...string) (todays string) {
				t.Helper()
				args = append(args, "-o", "json")
				todays = f.succeed(today, now.reading(args...)...)
				wantAllOf(t, strings.Join(args, " "), f.succeed(released, old.reading(args...)...), todays)
				return todays
			}
			listed := same("history")
			for _, id := range ids {
				f.wantIn(listed, `"`+string(id)+`"`)
				var row wire.Detail
				testkit.Must(t, wire.Unmarshal([]byte(same("describe", string(id))), &row))
				wantAllOf(t, "the whole of "+string(id), old.recall(row.Ref), now.recall(row.Ref))
			}
			f.wantIn(same("history", "no disk"), `"broken"`)
			f.wantIn(same("history", "--notes", "event:operator_act"), "because released", "disk is full")
			f.wantIn(same("history", "--stats", "is:done"), "db-1") // the release counted lost work as ended
			f.wantIn(same("history", "--stats", "is:failed"), "db-1")

			now.startWorker(today, "db-1", 1)
			f.wantIn(f.succeed(today, now.reading("get", "agents")...), "cordoned")
			f.succeed(today, now.acting("uncordon", "db-1", "--yes")...)
			now.wantEnding(now.spawn("next", "@reply fine"), wire.Completed, "fine")
			last := now.awaitRow(today, "live", "over", func(row wire.Detail) bool { return !row.State.Live() })
			if next := now.awaitState(today, "next", wire.StateCompleted); next.Admission <= last.Admission {
				t.Errorf("admission %d follows %d", next.Admission, last.Admission)
			}

			// Going back: the release must refuse the migrated file, and not damage it.
			now.hub.Stop()
			migrated := f.read(f.Path("today.db"))
			if out := f.as(released).Run(nil, "hub", "-c", now.hub.ConfigPath); out.Code != 1 || !strings.Contains(out.Stderr, "newer") || f.read(f.Path("today.db")) != migrated {
				t.Errorf("the released hub, on a migrated history, gave %+v", out)
			}
		})
	}
}

func TestTheHistoryOfAReleasedUpIsFoundToday(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	up := append([]string{"up", "--workers", "1", "--"}, acptest.Command()...)
	s := h.open(released, up...)
	s.See(`worker-1 .*ready`)
	id := s.spawn("worker-1", "@reply from the release")
	s.See(`done`, `(?s)Result.*from the release`)
	s.Type("\x1b")
	s.See(`done +`+string(id), `running 0`)
	s.quit()

	h.wantIn(h.succeed(today, "describe", string(id)), "from the release")
	s = h.open(today, up...)
	s.See(`worker-1 .*ready`)
	s.Type("6")
	s.See(`─ History`, string(id))
	s.quit()
}

func TestAReleasedRecordingPlaysWhole(t *testing.T) {
	t.Parallel()
	f := startFleet(t, allReleased)
	plain, redacted := f.Path("plain.jsonl"), f.Path("redacted.jsonl")
	recorders := []screen{f.open(released, f.reading("--record", plain)...), f.open(released, f.reading("--record", redacted, "--redact")...)}
	for _, s := range recorders {
		s.See(`● live`)
	}
	f.work()
	rows := []string{`done +long `, `failed +broken `, `(stopped|unconfirmed) +cancel-released `, `running +live `, `cordoned`}
	for _, s := range recorders {
		s.See(rows...)
		s.quit()
	}

	for _, path := range []string{plain, redacted} {
		lines := slices.Collect(strings.Lines(f.read(path)))
		for i, line := range lines[1 : len(lines)-1] { // between the header and the end mark
			var change model.Change
			testkit.Must(t, wire.Unmarshal([]byte(line), &change))
			wantAllOf(t, fmt.Sprintf("%s:%d", filepath.Base(path), i+2), line, string(testkit.Value(wire.Marshal(change))))
		}
		s := f.open(today, "replay", path)
		s.See(`REPLAY`)
		s.Type("++++")
		if shown := s.See(rows...); regexp.MustCompile(`damaged|cut off`).MatchString(shown) {
			t.Errorf("%s does not play to its end:\n%s", path, shown)
		}
		s.quit()
	}
}

func TestHandlesAndPromptsThatTheReleaseSavedAreUsedToday(t *testing.T) {
	t.Parallel()
	f := startFleet(t, allReleased)
	stock := sockettest.Path(t) // handles are saved only for a stock socket
	sockettest.Stock(t, stock, func(request wire.SocketRequest) wire.SocketReply {
		reply, err := f.primary.Ask(request)
		if err != nil {
			return wire.ErrorReply{Message: err.Error()}
		}
		return reply
	})
	s := f.open(released, f.reading("--socket", stock)...)
	s.See(`db-1 .*ready`)
	id := s.spawn("db-1", "@pid first.pid\n@hang naïve 日本語")
	agent := acptest.Pid(t, f.Path("first.pid"))
	s.quit()
	f.wantIn(f.read(f.Path("xdg", "STATE", "inflight", "handles.json")), string(id))

	f.succeed(today, f.reading("cancel", string(id), "--yes", "--socket", stock)...)
	acptest.AwaitGone(t, agent)

	s = f.open(today, f.acting()...)
	s.See(`db-1 .*ready`, `as oncall`)
	s.openForm("db-1")
	s.Type("\x10") // ctrl+p
	s.See(`@pid first.pid`, `@hang naïve 日本語`)
}

func TestTheFilesOfAReleasedInitRunToday(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	address := h.ReserveAddress()
	h.succeed(released, append([]string{"init", "--listen", address, "--"}, acptest.Command()...)...)
	processes := []*bintest.Process{h.Start("hub", h.binary(today), "hub", "-c", "hub.toml")}
	testkit.Eventually(t, "the hub answers", func() bool { return bintest.Healthy(address) })
	for _, name := range []string{"worker", "primary"} {
		processes = append(processes, h.Start(name, h.binary(today), "run", "-c", name+".toml"))
	}
	s := h.open(today, "--config", "dashboard.toml")
	s.See(`● live`, `worker .*ready`, `as primary`)
	s.spawn("worker", "@reply hello from today")
	s.See(`done`, `(?s)Result.*hello from today`)
	s.quit()
	h.succeed(today, "doctor", "--config", "dashboard.toml")
	for _, p := range processes {
		if log := p.Log(); strings.Contains(log, "unknown key") {
			t.Errorf("a key is no longer read:\n%s", log)
		}
	}

	// With --observer, init writes a context and prints the entry for the hub's file.
	printed := h.succeed(released, "init", "laptop", "--observer", "--url", address, "--name", "laptop")
	entry := regexp.MustCompile(`(?m)^ *\[\[agents\]\]\n(?: *\w+ = .*\n)+`).FindString(printed)
	h.Write("hub.toml", h.read(h.Path("hub.toml"))+entry)
	testkit.Eventually(t, "the new observer is let in", func() bool {
		return strings.Contains(h.as(today).Run(nil, "get", "agents", "--config", "laptop/dashboard.toml").Stdout, "worker")
	})
}

// The release writes neither a theme nor key bindings, so these files follow its manual, and it must open them too.
func TestAReleasedUsersThemeAndKeysWorkToday(t *testing.T) {
	t.Parallel()
	f := startFleet(t, cast{today, today, today})
	f.spawnAgent("job", "@hang")
	f.Write("theme.toml", `version = 1
base = "dark"
[colors]
background = "#000000"
selection = "#44475a"
text = "#eeeeee"
muted = "#aaaaaa"
border = "#555555"
accent = "#ff79c6"
active = "#00ffff"
good = "#00ff00"
warn = "#ffff00"
bad = "#ff5555"
held = "#cc99ff"
`)
	// Every action is named. Those that are not moved keep their keys; the moved ones take keys that were free then, and are not now.
	moved := map[string]string{"cancel": "D", "plugins": "L", "help": "m"}
	bindings := map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.+?`) \\| `([a-z-]+)` \\|").FindAllStringSubmatch(f.read(filepath.Join(releasedSource, "docs", "keys.md")), -1) {
		bindings[row[2]] = strings.Fields(strings.ReplaceAll(row[1], "`", ""))
	}
	if bindings["cancel"] == nil {
		t.Fatalf("the release's list of keys was not understood: %v", bindings)
	}
	var keys strings.Builder
	for action, bound := range bindings {
		if key, found := moved[action]; found {
			bound = []string{key}
		}
		fmt.Fprintf(&keys, "%s = %s\n", action, testkit.Value(wire.Marshal(bound)))
	}
	file := f.Write("dashboard.toml", fmt.Sprintf(`version = 1
current_context = "prod"
theme = "./theme.toml"
ascii = false
mouse = true
bell = true
[keys]
%s
[contexts.prod]
url = %q
namespace = "test"
name = "laptop"
key_file = %q
operator = "oncall"
operator_key_file = %q
allow_insecure_transport = false
read_only = false
`, &keys, f.hub.URL(), f.Write("laptop.key", f.hub.Identity("laptop").Key), f.Write("oncall.key", f.hub.Identity("oncall").Key)))

	for _, b := range builds {
		t.Logf("with the %s dashboard", b)
		s := f.open(b, "--config", file)
		s.See(`● live`, `as oncall`, `▌.*running +job`)
		if accent := "2;255;121;198"; !strings.Contains(string(s.Raw()), accent) {
			t.Errorf("the %s dashboard does not use the theme's accent", b)
		}
		s.beginAct("D", `Cancel job#\d+\?`)
		s.Type("\x1b")
		s.Until("no dialog", func(shown string) bool { return !strings.Contains(shown, "Cancel job#") })
		s.Type("L")
		s.See(`─ Plugins`)
		s.quit()
	}
}
