package ui

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// fakeTranscript serves one transcript in pages, as a hub does.
type fakeTranscript struct {
	mu      sync.Mutex
	entries []wire.Entry
	grown   chan struct{}
	broken  error
	asked   []wire.TranscriptQuery
	waiting atomic.Int32
	stall   chan struct{} // holds up reading from the start
}

const fakePage = 50

func newFakeTranscript(entries ...wire.Entry) *fakeTranscript {
	return &fakeTranscript{entries: entries, grown: make(chan struct{})}
}

func (f *fakeTranscript) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
	close(f.grown)
	f.grown = make(chan struct{})
}

func (f *fakeTranscript) say(texts ...string) {
	f.change(func() {
		for _, s := range texts {
			seq := wire.Seq(len(f.entries) + 1)
			update := fmt.Sprintf(`{"sessionUpdate":"agent_message_chunk","messageId":"%d","content":{"type":"text","text":%s}}`, seq, testkit.Value(wire.Marshal(s)))
			f.entries = append(f.entries, wire.Entry{Seq: seq, Kind: wire.EntryUpdate, Update: wire.Raw(update)})
		}
	})
}

func (f *fakeTranscript) Transcript(ctx context.Context, q wire.TranscriptQuery) (page wire.TranscriptPage, err error) {
	for {
		f.mu.Lock()
		all, wait, broken := f.entries, f.grown, f.broken
		f.asked = append(f.asked, q)
		f.mu.Unlock()
		if n := len(all); n > 0 {
			page.Last, page.Over = all[n-1].Seq, all[n-1].Kind == wire.EntryEnd
		}
		rest := slices.DeleteFunc(slices.Clone(all), func(e wire.Entry) bool { return e.Seq <= q.After })
		if q.Tail {
			rest = rest[max(len(rest)-fakePage, 0):]
		} else if q.After == 0 && f.stall != nil {
			<-f.stall
		}
		if page.Entries = rest[:min(len(rest), fakePage)]; len(rest) > 0 || q.WaitSecs == 0 || page.Over || broken != nil {
			return page, broken
		}
		f.waiting.Add(1)
		select {
		case <-wait:
			f.waiting.Add(-1)
		case <-ctx.Done():
			f.waiting.Add(-1)
			return page, ctx.Err()
		}
	}
}

func fixtureEntries() (entries []wire.Entry) {
	for line := range bytes.Lines(testkit.Value(os.ReadFile("../internal/rules/transcript/testdata/v1.jsonl"))) {
		var e wire.Entry
		if err := wire.Unmarshal(line, &e); err != nil {
			panic(err)
		}
		entries = append(entries, e)
	}
	return entries
}

func numbered(from, to int) (texts []string) {
	for n := from; n <= to; n++ {
		texts = append(texts, fmt.Sprintf("step %03d", n))
	}
	return texts
}

// transcriptTest opens the story's first row with a transcript that is made inside the test's bubble.
func transcriptTest(t *testing.T, test func(*driver, *fakeTranscript), setups ...setup) {
	t.Helper()
	var f *fakeTranscript
	screenTest(t, func(d *driver) {
		d.story()
		test(d, f)
	}, append(setups, func(_ *Options, s *Session) {
		f = newFakeTranscript()
		s.Transcripts = f
	})...)
}

func TestATranscriptFollowsUntilAMoveUp(t *testing.T) {
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		d.press("L")
		d.see("Nothing yet")
		f.say(numbered(1, 30)...)
		d.settle()
		d.see("step 030", "following")
		d.press("k", "k")
		f.say("a late remark")
		d.settle()
		d.see("step 029", "paused; f follows")
		d.seeNo("late remark")
		d.press("f")
		d.see("a late remark", "following")
		same(d, f.asked[0].Ref, storyRows()[0].Ref)
	})
}

func TestALongTranscriptOpensAtItsEndAndKeepsThePlaceWhenTheRestArrives(t *testing.T) {
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		f.stall = make(chan struct{})
		f.say(numbered(1, 200)...)
		d.press("L")
		d.see("step 200", "loading the earlier part")
		d.press("pgup")
		before := strings.Split(d.screen(), "\n")[6][:40]
		close(f.stall)
		d.settle()
		same(d, strings.Split(d.screen(), "\n")[6][:40], before)
		d.press("g")
		d.see("step 001")
	})
}

func TestSearchFindsTheLatestMatchAndWhatIsFolded(t *testing.T) {
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		f.entries = fixtureEntries()
		d.press("L", "g", "pgdown")
		d.see("3 earlier lines")
		d.press("G", "/", "PASSED", "enter")
		d.see("match 7 of 7", "test_7 passed")
		d.press("n")
		d.see("match 1 of 7", "test_1 passed")
		d.press("N", "N")
		d.see("match 6 of 7")
		d.press("/", "ctrl+u", "the tests first", "enter") // across Markdown's emphasis
		d.see("match 1 of 1")
		d.press("/", "ctrl+u", "absent", "enter")
		d.see("no match for /absent")
	})
}

func TestATranscriptSaysWhenItIsStaleAndCarriesOn(t *testing.T) {
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		f.say("before")
		d.press("L")
		f.change(func() { f.broken = errors.New("the link dropped") })
		d.settle()
		d.see("before", "not up to date: the link dropped")
		f.change(func() { f.broken = nil })
		f.say("after")
		d.wait(3 * time.Second)
		same(d, strings.Count(d.screen(), "before"), 1)
		d.see("after", "following")
	})
}

func TestActsOnATranscriptAreAboutItsOwnAttempt(t *testing.T) {
	transcriptTest(t, func(d *driver, _ *fakeTranscript) {
		d.press("L", "D", "x", "y")
		d.acted(wire.Act{Kind: wire.ActCancel, Ref: storyRows()[0].Ref})
	})
}

func TestTranscriptsOpenFromHistoryAndAreSavedAsSource(t *testing.T) {
	dir := t.TempDir()
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		f.entries = fixtureEntries()
		d.press("6", "L", "e", "enter", "e", "j", "enter", "D", "e", "enter")
		if !slices.ContainsFunc(storyRows()[5:], func(row wire.Delegation) bool { return row.Ref == f.asked[0].Ref }) {
			t.Errorf("it read %v", f.asked[0].Ref)
		}
		for pattern, want := range map[string]string{"*.txt": "run the **tests** first", "*.jsonl": `"kind":"hologram"`, "*.patch": "+    return round(total * 100)\n"} {
			if paths, _ := filepath.Glob(filepath.Join(dir, pattern)); len(paths) != 1 || !strings.Contains(string(testkit.Value(os.ReadFile(paths[0]))), want) {
				t.Errorf("%v lacks %q", paths, want)
			}
		}
	}, func(o *Options, _ *Session) { o.saveDir = dir })
}

func TestRemoteTextInATranscriptStaysText(t *testing.T) {
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		const hostile = `\u001b]0;owned\u0007\u009b2J\u202e`
		f.entries = []wire.Entry{
			{Seq: 1, Kind: wire.EntryUpdate, Update: wire.Raw(strings.ReplaceAll(`{"sessionUpdate":"tool_call","status":"completed","kind":"edit","title":"H","rawInput":{"H":"H"},"content":[{"type":"diff","path":"H","newText":"H"}]}`, "H", hostile))},
		}
		f.say("[a](\x1b]8;;x\a) &#27;]0;owned\n```sh\n\x1b]0;owned\a\n```")
		for _, key := range []string{"L", "D"} {
			d.press(key)
			d.see("owned")
			if view := d.app.View(); strings.Contains(view, "\x1b]") || strings.ContainsAny(view, "\a\u009b\u202e") {
				t.Errorf("%s shows %q", key, view)
			}
		}
	})
}

func TestWhereThereAreNoTranscriptsTheKeySaysWhy(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("L")
		d.see("for initiators and operators")
	})
	screenTest(t, func(d *driver) {
		d.story()
		d.press("D")
		d.see("recording holds")
	}, replaying(&fakePlayer{}))
}

func TestANewDefaultKeyGivesWayToTheUsersFile(t *testing.T) {
	transcriptTest(t, func(d *driver, _ *fakeTranscript) {
		d.press("D", "y")
		d.acted(wire.Act{Kind: wire.ActCancel, Ref: storyRows()[0].Ref})
	}, func(o *Options, _ *Session) { o.Keys = map[string][]string{"cancel": {"D"}} })
}

func TestATranscriptThatLeavesTheScreenStopsWaitingOnTheSocket(t *testing.T) {
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		f.say("before")
		d.press("L", "D")
		same(d, f.waiting.Load(), 1)
		f.say("meanwhile")
		d.press("esc")
		d.see("before", "meanwhile", "following")
		d.press("esc")
		same(d, f.waiting.Load(), 0)
	})
}

func TestDetailsShowWhatARunningCommandPrints(t *testing.T) {
	transcriptTest(t, func(d *driver, f *fakeTranscript) {
		tell := func(status, output string) {
			update := fmt.Sprintf(`{"sessionUpdate":"tool_call_update","toolCallId":"t","status":%q,"rawOutput":%q}`, status, output)
			f.change(func() {
				f.entries = append(f.entries, wire.Entry{Seq: wire.Seq(len(f.entries) + 1), Kind: wire.EntryUpdate, Update: wire.Raw(update)})
			})
			d.settle()
		}
		f.say(numbered(1, 200)...)
		d.press("enter")
		tell("in_progress", "test_1 passed\ntest_2 passed\n")
		d.see("Printing +test_1 passed", "test_2 passed")
		tell("completed", "")
		d.seeNo("Printing")
		same(d, slices.ContainsFunc(f.asked, func(q wire.TranscriptQuery) bool { return !q.Tail && q.After < 200 }), false)
	})
}
