package ui

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"inflight/model"
	"inflight/model/wire"
)

// promptStore stands for the file that every dashboard of a user shares.
type promptStore struct {
	mu      sync.Mutex
	prompts []string
}

func (s *promptStore) load() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts)
}

func (s *promptStore) Save(prompts []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prompts = prompts
	return nil
}

func (s *promptStore) attach(o *Options, _ *Session) {
	o.LoadPrompts, o.SavePrompts, o.Contexts = s.load, s.Save, []string{"prod", "staging"}
}

func TestAnUnsentPromptOutlastsItsForm(t *testing.T) {
	for name, then := range map[string][]string{
		"ctrl+c":                     {"ctrl+c"},
		"a signal":                   nil,
		"ctrl+l":                     {"ctrl+l"},
		"another context":            {"esc", "c", "j", "enter"},
		"a retry becomes the draft":  {"esc", "R", "other", "esc"},
		"an earlier one is sent":     {"ctrl+p", "ctrl+s"},
		"an earlier one is left":     {"ctrl+p", "ctrl+c"},
		"an earlier one is reworded": {"ctrl+p", " again", "ctrl+p", "ctrl+l"},
	} {
		t.Run(name, func(t *testing.T) {
			store := &promptStore{prompts: []string{"earlier"}}
			synctest.Test(t, func(t *testing.T) {
				d := newDriver(t, store.attach)
				d.connect(job("A", 1, "build-3", 0))
				d.press("n", "precious")
				d.press(then...)
				d.close()
			})
			if saved := store.load(); !slices.Contains(saved, "precious") || !slices.Contains(saved, "earlier") {
				t.Fatalf("saved %q", saved)
			}
		})
	}
}

func TestRecallUndoesAClearAndKeepsAnEdit(t *testing.T) {
	store := &promptStore{prompts: []string{"earlier"}}
	screenTest(t, func(d *driver) {
		d.connect()
		d.press("n", "precious", "ctrl+l")
		d.seeNo("precious")
		d.press("ctrl+p", "esc", "n")
		d.see("precious")
		d.press("ctrl+p", " again", "ctrl+p", "ctrl+n", "ctrl+s")
		d.spawnedWith(toBuild("earlier again"))
	}, store.attach)
}

func TestTwoDashboardsKeepEachOthersPrompts(t *testing.T) {
	store := &promptStore{}
	screenTest(t, func(d *driver) {
		d.connect()
		_ = store.Save([]string{"theirs"})
		d.press("n", "ours", "ctrl+s")
		same(d, store.load(), []string{"theirs", "ours"})
	}, store.attach)
}

func TestAPromptTypedAsTheTargetIsMovedAndNotSent(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		d.press("n", "shift+tab", "Say hello", "ctrl+s")
		d.see("it is now the prompt")
		d.spawnedWith()
		d.press("ctrl+s")
		d.spawnedWith(toBuild("Say hello"))
	})
}

func TestAnEmptyTargetMeansAnyWorkerOnlyInALocalFleet(t *testing.T) {
	pool := wire.Target{Labels: wire.Labels{"role": "build"}}
	for local, want := range map[bool][]spawnCall{true: {{Request: wire.Request{Target: pool, Prompt: "go", DeadlineSecs: 300}}}, false: nil} {
		screenTest(t, func(d *driver) {
			d.feed(snapshot([]wire.Agent{worker("build-1", 0, 1), worker("build-2", 0, 1)})...)
			d.press("n", "go", "ctrl+s")
			d.spawnedWith(want...)
		}, func(_ *Options, s *Session) { s.OwnsFleet = local })
	}
}

func TestTheFormNeverShowsStaleWorkersAsAble(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("n")
		d.see("could take it")
		d.feed(model.Change{Link: &model.Link{State: model.LinkStale, Cause: "the hub is silent"}})
		d.see("these workers are as of")
		d.seeNo("could take it")
	})
}
