package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/text"
	"inflight/model"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
)

// scenes reach each view and dialog from the story.
var scenes = map[string][]string{
	"overview":         {},
	"delegations":      {"2", "j", "space"},
	"tree":             {"2", "t"},
	"agents":           {"3"},
	"agent":            {"3", "j", "i"},
	"agent-work":       {"3", "j", "enter"},
	"plugins":          {"4", "j"},
	"location":         {"4", "enter"},
	"events":           {"5"},
	"history":          {"6"},
	"history-stats":    {"6", "v"},
	"history-notes":    {"6", "v", "v"},
	"range":            {"6", "t"},
	"detail":           {"enter"},
	"search":           {"enter", "/", "psql", "enter"},
	"transcript":       {"L"},
	"transcript-start": {"L", "o", "g"},
	"diff":             {"D"},
	"filter":           {"2", "/", "state:"},
	"filter-error":     {"2", "/", "age:soon"},
	"cancel":           {"x"},
	"cancel-parent":    {"G", "k", "k", "k", "x", "tab", "wrong branch"},
	"cancel-marked":    {"A", "x"},
	"outcomes":         {"A", "x", "y"},
	"approve":          {"j", "a"},
	"cordon":           {"3", "j", "C"},
	"spawn":            {"n"},
	"spawn-typed":      {"n", "role=b", "tab", "Run the tests.", "enter", "Fix what fails."},
	"retry":            {"R"},
	"help":             {"?"},
	"sort":             {"s"},
	"copy":             {"Y"},
	"save":             {"e"},
	"theme":            {"T"},
	"context":          {"c"},
	"status":           {"I"},
	"quit":             {"q"},
}

func staged(o *Options, s *Session) {
	o.Contexts, s.OwnsFleet, s.Transcripts = []string{"prod", "staging"}, true, newFakeTranscript(fixtureEntries()...)
}

func golden(d *driver, path, got string) {
	d.t.Helper()
	if *update {
		testkit.Must(d.t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		d.t.Fatalf("%s differs; if that is meant, run go test ./ui -update: %v\n%s", path, err, diff)
	}
}

func (d *driver) goldenScreens(name string) {
	d.t.Helper()
	if kind := page.KindOf(d.app.Page()); !slices.Contains(d.app.keys.kinds(), kind) {
		d.t.Fatalf("no action opens %q, so its keys are not checked for clashes", kind.Name)
	}
	var screens strings.Builder
	for _, size := range [][2]int{{80, 24}, {200, 50}} {
		d.resize(size[0], size[1])
		d.fits()
		fmt.Fprintf(&screens, "%dx%d\n%s\n", size[0], size[1], d.screen())
	}
	golden(d, filepath.Join("testdata", "screens", name+".txt"), screens.String())
}

func TestGoldenScreens(t *testing.T) {
	for name, keys := range scenes {
		t.Run(name, func(t *testing.T) {
			screenTest(t, func(d *driver) {
				d.story()
				d.press(keys...)
				d.goldenScreens(name)
			}, staged)
		})
	}
}

func linkDown(cause, fix string) model.Change {
	return model.Change{Link: &model.Link{
		State: model.LinkDown, URL: "wss://hub.example/cp", Cause: cause, Fix: fix, Heard: ago(0), RetryAt: ago(-time.Minute),
	}}
}

func TestGoldenStates(t *testing.T) {
	for name, state := range map[string]struct {
		setup setup
		reach func(*driver)
	}{
		"connecting": {staged, func(*driver) {}},
		"down":       {staged, func(d *driver) { d.feed(linkDown("the hub refused the key", "check INFLIGHT_KEY or --key-file")) }},
		"empty":      {staged, func(d *driver) { d.connect() }},
		"stock":      {staged, (*driver).connectStock},
		"read-only":  {func(_ *Options, s *Session) { s.Commands = nil }, (*driver).story},
		"ascii":      {func(o *Options, s *Session) { o.ASCII, s.Badge = true, "DEMO" }, (*driver).story},
		"replay":     {replaying(&fakePlayer{}), (*driver).story},
		"stale": {staged, func(d *driver) {
			d.story()
			d.feed(linkDown("the hub stopped answering", "check the hub and the network"))
			d.wait(42 * time.Second)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			screenTest(t, func(d *driver) {
				state.reach(d)
				d.goldenScreens(name)
			}, state.setup)
		})
	}
}

func TestAgentsViewIsThePlaceOfItsTab(t *testing.T) {
	if got := actions().views()[agentsView].opens; got != page.Agents {
		t.Errorf("view %d is %s", agentsView, got.Name)
	}
}

func TestKeyReference(t *testing.T) {
	var kinds []session.Kind // the views first
	for _, view := range actions().views() {
		kinds = append(kinds, view.opens)
	}
	for _, kind := range actions().kinds() {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	places := func(s scope) string {
		within := slices.DeleteFunc(slices.Clone(kinds), func(kind session.Kind) bool { return !s(kind) })
		return text.ListFunc(within, ", ", func(kind session.Kind) string { return kind.Name })
	}
	shorter := map[string]string{
		places(everywhere): "everywhere", places(everywhere.except(page.Search)): "everywhere but a search",
		places(with(session.List)): "lists", places(with(session.Text)): "details",
	}
	var tables strings.Builder
	group := ""
	for _, act := range actions() {
		if act.group != group {
			group = act.group
			fmt.Fprintf(&tables, "\n## %s\n\n| Keys | Action | What it does | Where |\n|---|---|---|---|\n", group)
		}
		where := places(act.scope)
		if short, ok := shorter[where]; ok {
			where = short
		}
		if act.mode == onHub {
			where += "; not in a replay"
		}
		fmt.Fprintf(&tables, "| `%s` | `%s` | %s | %s |\n", strings.Join(act.keys, "` `"), act.name, act.help, where)
	}
	const start, end = "<!-- generated: go test ./ui -update -->\n", "\n<!-- end of generated -->"
	reference, err := os.ReadFile("../docs/reference/keys.md")
	before, rest, _ := strings.Cut(string(reference), start)
	_, after, marked := strings.Cut(rest, end)
	if err != nil || !marked {
		t.Fatalf("docs/reference/keys.md has no generated part: %v", err)
	}
	golden(&driver{t: t}, "../docs/reference/keys.md", before+start+tables.String()+end+after)
}
