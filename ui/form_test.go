package ui

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"inflight/model/wire"
	"inflight/ui/internal/session"
)

func (d *driver) spawnedWith(want ...spawnCall) {
	d.t.Helper()
	same(d, d.hub.spawns, want)
}

func toBuild(prompt string) spawnCall {
	return spawnCall{Request: wire.Request{Target: wire.ByName("build-3"), Prompt: prompt, DeadlineSecs: 300}}
}

func TestTheFormCompletesSendsAndFollowsToTheWholeResult(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("n", "role=se")
		d.see(`role=search`, `✗ search-1 .*plugins failed: index`, "labels differ")
		d.press("ctrl+u", "bu", "tab", "One.", "enter", "Two.", "tab", "90s", "tab", "c", "tab", "down", "down", "ctrl+s")
		d.spawnedWith(spawnCall{Request: wire.Request{
			Target: wire.ByName("build-3"), Prompt: "One.\nTwo.", DeadlineSecs: 90, Placement: wire.Placement{Profile: "careful", Location: "site"},
		}})
		row := job("mine", 900, "build-3", 0)
		d.put(row)
		d.see("mine #900", "● running", `Two\.`)
		same(d, d.hub.followed, row.Ref)
		result := strings.Repeat("a line of the result\n", 2000) + "the very end"
		d.hub.outcomes <- wire.Outcome{Status: wire.Completed, Result: &result}
		d.put(ended(row, wire.StateCompleted, "a line of the result"))
		d.see("Result", "a line of the result")
		d.press("/very end")
		d.see("the very end")
	})
}

func TestTabNeverExtendsANameThatExists(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.feed(snapshot([]wire.Agent{worker("build-3", 0, 1), worker("build-30", 0, 1)})...)
		d.press("n", "build-3", "tab", "go", "ctrl+s")
		d.spawnedWith(toBuild("go"))
	})
}

func TestAPasteIsSentUnalteredAndNeverSubmits(t *testing.T) {
	lines := strings.Repeat("\tindented\x13 q \uFFFD \x1b[2J 審\r\n", 300)
	for name, c := range map[string]struct{ pasted, want string }{
		"tabs and controls":          {lines, lines},
		"line feeds sent as returns": {"one\r\ttwo\r", "one\n\ttwo\n"},
		"exactly the limit":          {strings.Repeat("x\n", wire.MaxPromptBytes/2), strings.Repeat("x\n", wire.MaxPromptBytes/2)},
	} {
		t.Run(name, func(t *testing.T) {
			screenTest(t, func(d *driver) {
				d.connect()
				d.press("n")
				d.paste(c.pasted)
				d.fits()
				d.spawnedWith()
				d.press("ctrl+s")
				d.spawnedWith(toBuild(c.want))
			})
		})
	}
}

func TestBadInputIsRefusedBeforeSending(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		for _, try := range []struct {
			keys []string
			want string
		}{
			{[]string{"n"}, "Give a worker's name"},
			{[]string{"a=b,c"}, `"c" is not a label`},
			{[]string{"ctrl+u", "build-3"}, "Write a prompt"},
			{[]string{"go", "tab", "soon"}, `"soon" is not a deadline`},
			{[]string{"ctrl+u", "2h"}, "at most 1800 seconds"},
		} {
			d.press(append(try.keys, "ctrl+s")...)
			d.see("✗ .*" + try.want)
		}
		d.press("ctrl+u", "shift+tab")
		d.paste(strings.Repeat("x", wire.MaxPromptBytes-1))
		d.see("1 B over the limit of 256 KiB")
		d.press("ctrl+s")
		d.see("the limit is 262144")
		d.spawnedWith()
	})
}

func TestNothingTypedIsLost(t *testing.T) {
	screenTest(t, func(d *driver) {
		answer := make(chan error, 1)
		d.hub.onSpawn = func(context.Context) error { return <-answer }
		d.connect()
		d.press("n", "precious", "esc")
		d.seeNo("precious")
		d.press("n", "ctrl+s", "ctrl+s")
		d.see("Sending…")
		answer <- errors.New("build-3 is full")
		d.settle()
		d.see("Not started: build-3 is full", "precious")
		d.press("ctrl+s", "esc")
		answer <- errors.New("still full")
		d.settle()
		d.see("still full")
		d.press("n")
		d.see("precious")
		d.spawnedWith(toBuild("precious"), toBuild("precious"))
	})
}

func TestEarlierPromptsAreRecalledAndBounded(t *testing.T) {
	var saved []string
	screenTest(t, func(d *driver) {
		d.connect()
		d.press("n", "typed", "ctrl+p", "ctrl+p")
		d.see("prompt 98")
		d.press("ctrl+n", "ctrl+n")
		d.see("typed")
		d.press("ctrl+s")
		same(d, []string{saved[0], saved[len(saved)-1]}, []string{"prompt 1", "typed"})
	}, func(o *Options, _ *Session) {
		o.SavePrompts = func(prompts []string) error {
			saved = prompts
			return nil
		}
		o.LoadPrompts = func() (prompts []string) {
			for i := range session.MaxPrompts {
				prompts = append(prompts, fmt.Sprint("prompt ", i))
			}
			return prompts
		}
	})
}

func TestTheEditorReplacesThePrompt(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		d.env["EDITOR"] = "false"
		d.press("n", "draft", "ctrl+o")
		d.see("The prompt is unchanged", `check \$EDITOR`)
		d.env["EDITOR"] = `printf '\tedited' >>`
		d.press("ctrl+o", "ctrl+s")
		d.spawnedWith(toBuild("draft\tedited"))
	})
}

func TestRetrySendsEveryAuthoredField(t *testing.T) {
	screenTest(t, func(d *driver) {
		original, earlier := job("A", 1, "build-3", 0), ended(job("A2", 2, "build-3", 0), wire.StateFailed, "")
		earlier.RetryOf = original.Ref
		request := wire.Request{
			Target: wire.Target{Labels: wire.Labels{"odd": " a,b=c "}}, Prompt: strings.Repeat("whole\t\n", 9000), DeadlineSecs: 61,
			Placement: wire.Placement{Profile: "careful", Location: "site"},
		}
		d.hub.wholes[original.Ref] = wire.Whole{Request: request}
		d.connect(original, earlier)
		d.press("R")
		d.see("Retry A#1", "The original is still running", "retried already, as A2#2")
		d.press("ctrl+s")
		d.spawnedWith(spawnCall{request, original.Ref})
	})
}

func TestRetryNeverSendsAnExcerpt(t *testing.T) {
	screenTest(t, func(d *driver) {
		original := ended(job("A", 1, "build-3", 0), wire.StateTimeout, "")
		d.hub.details[original.Ref] = wire.Detail{Delegation: original, Prompt: "the start of", PromptBytes: 9000}
		d.connect(original)
		d.press("R", "ctrl+s")
		d.see("Only an excerpt", "may still be running", "Write a prompt")
		d.spawnedWith()
	})
}
