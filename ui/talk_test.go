package ui

import (
	"context"
	"strings"
	"testing"
	"time"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/session"
)

// talkingHub is a durable hub that also takes messages.
type talkingHub struct {
	*durableHub
	sent    []wire.Send
	refusal error
}

func (h *talkingHub) Send(_ context.Context, to wire.Ref, text string) (wire.Sent, error) {
	if h.refusal != nil {
		return wire.Sent{}, h.refusal
	}
	h.sent = append(h.sent, wire.Send{Ref: to, Text: text})
	return wire.Sent{Message: wire.MessageID(len(h.sent))}, nil
}

// talkTest opens the details of row, which is the only one.
func talkTest(t *testing.T, row func() wire.Detail, test func(*driver, *talkingHub, wire.Delegation)) {
	t.Helper()
	durableTest(t, func(d *driver, durable *durableHub) {
		h, detail := &talkingHub{durableHub: durable}, row()
		d.app.Session().Commands, detail.ServedBy = h, 0
		d.connectDurable(durable, boot, detail.Delegation)
		d.press("2", "enter")
		d.feed(model.Change{Detail: &detail})
		test(d, h, detail.Delegation)
	})
}

func steering() wire.Detail {
	d := wire.Detail{Delegation: detached("migrate-7f3a", 7, "Move the orders table to the new schema.")}
	d.Steers, d.Resumable, d.Output = true, true, "I have written the migration.\nNext I will run it against prod."
	return d
}

func answered() wire.Detail {
	d := steering()
	d.Delegation, d.Result = ended(d.Delegation, wire.StateCompleted, "Staging or prod?"), "Staging or prod?"
	d.Messages = []wire.Message{{
		Receipt: wire.Receipt{ID: 1, Delivery: wire.DeliveredInTurn, Delivered: ago(time.Minute)},
		Actor:   wire.Actor{By: "prod/oncall", At: ago(time.Minute)}, Text: "Keep the old column.",
	}}
	return d
}

func questioning() wire.Detail {
	d := steering()
	d.State, d.Phase, d.Asking, d.Request, d.Asks = wire.StateHeld, wire.PhaseHeld, true, "q1", "Where should I run it?"
	d.Hold = &wire.Hold{Request: "q1", ToolCall: wire.ToolCall{Kind: wire.ToolQuestion}, Text: d.Asks, Form: []wire.Input{
		{Key: "env", Title: "Target", Type: wire.InputChoice, Required: true, Options: []wire.Option{
			{Value: "staging", Description: "A copy of last night's data"}, {Value: "prod", Description: "Locks orders for a minute"},
		}},
		{Key: "checks", Title: "Checks", Type: wire.InputChoices, Options: []wire.Option{{Value: "counts"}, {Value: "indexes"}}},
		{Key: "batch", Title: "Batch size", Type: wire.InputInteger, Min: new(1.0)},
	}}
	return d
}

func TestGoldenTalkScreens(t *testing.T) {
	for name, scene := range map[string]struct {
		row  func() wire.Detail
		keys []string
	}{
		"message": {steering, []string{"m", "Use staging first."}}, "follow-up": {answered, []string{"m", "Staging."}}, "answer": {questioning, []string{"a", "enter", "space"}},
	} {
		talkTest(t, scene.row, func(d *driver, _ *talkingHub, _ wire.Delegation) {
			d.press(scene.keys...)
			d.goldenScreens(name)
		})
	}
}

func TestAMessageIsCalledDeliveredOnlyWhenItsRowSaysSo(t *testing.T) {
	talkTest(t, steering, func(d *driver, h *talkingHub, row wire.Delegation) {
		d.press("m", "enter")
		d.see("The message is empty")
		d.press("Use staging.", "esc", "m", "enter")
		same(d, h.sent, []wire.Send{{Ref: row.Ref, Text: "Use staging."}})
		d.seeNo("delivered")
		row.LastMessage = wire.Receipt{ID: 1, Delivery: wire.DeliveredInTurn}
		d.put(row)
		d.see("was delivered in mid-turn")
	})
}

func TestAMessageThatMissesTheEndingComesBackForAFollowUp(t *testing.T) {
	talkTest(t, steering, func(d *driver, h *talkingHub, row wire.Delegation) {
		d.press("m", "Use staging.", "enter")
		row = ended(row, wire.StateCompleted, "Done.")
		row.LastMessage = wire.Receipt{ID: 1, Delivery: wire.DeliveryFailed}
		d.put(row)
		d.see("was not delivered")
		d.press("m", "enter")
		same(d, h.scheduled, []scheduledSpawn{{
			row.ID, wire.Request{Follows: row.Ref, Target: wire.ByName("build-3"), Prompt: "Use staging.", DeadlineSecs: 3600}, wire.Scheduling{Detached: true},
		}})
	})
}

func TestWorkThatEndsWhileAMessageIsTypedIsNotFollowedUpUnasked(t *testing.T) {
	talkTest(t, steering, func(d *driver, h *talkingHub, row wire.Delegation) {
		h.refusal = wire.Errorf(wire.CodeTooLate, "it was already cancelled")
		d.press("m", "Use staging.", "enter")
		d.see("already cancelled", "Use staging.")
		d.put(ended(row, wire.StateCancelled, ""))
		d.press("enter")
		d.see("Send again to start a follow-up")
		same(d, len(h.scheduled), 0)
		d.press("enter")
		same(d, len(h.scheduled), 1)
	})
}

func TestWorkThatCannotBeResumedIsOfferedARetry(t *testing.T) {
	talkTest(t, answered, func(d *driver, _ *talkingHub, row wire.Delegation) {
		row.Resumable = false
		d.put(row)
		d.press("m")
		d.see("cannot take a follow-up")
		d.press("y")
		d.see("Retry migrate-7f3a#7")
	})
}

func TestTheFormAnswersOnlyTheQuestionThatItShowed(t *testing.T) {
	talkTest(t, questioning, func(d *driver, _ *talkingHub, row wire.Delegation) {
		d.see("a answer  d decline")
		d.press("a", "ctrl+s")
		d.see("Target: an answer is required")
		d.press("down", "enter", "space", "down", "space", "enter", "0", "enter")
		d.see("must be at least 1")
		d.press("esc", "a", "backspace", "50", "enter")
		d.acted(wire.Act{Kind: wire.ActApprove, Ref: row.Ref, Request: "q1", Answer: &wire.Answer{Values: []wire.Field{
			{Name: "env", Value: "prod"}, {Name: "checks", Value: "counts"}, {Name: "checks", Value: "indexes"}, {Name: "batch", Value: "50"},
		}}})
		d.press("a")
		row.Request = "q2"
		d.put(row)
		d.press("ctrl+s")
		d.see("q1 has been decided")
		same(d, len(d.hub.sentActs()), 1)
	})
}

func TestTalkDialogsFitEverySizeAndKeepRemoteTextAsText(t *testing.T) {
	hostile := func() wire.Detail {
		d := questioning()
		const trick = "\x1b]52;c;eA==\a\x1b[2J"
		d.Output, d.Hold.Text, d.Hold.Form[0].Title, d.Hold.Form[0].Options[0].Description = trick, trick, trick, trick
		d.Hold.Form[2].Default = []string{trick}
		return d
	}
	for _, key := range []string{"a", "m"} {
		talkTest(t, hostile, func(d *driver, _ *talkingHub, _ wire.Delegation) {
			d.press(key, "tab", "tab")
			for _, size := range [][2]int{{20, 5}, {40, 10}, {60, 16}, {80, 24}, {200, 50}} {
				d.resize(size[0], size[1])
				d.fits()
				if view := d.app.View(); strings.Contains(view, "\x1b]52") || strings.Contains(view, "\x1b[2J") {
					t.Errorf("%s let an escape through at %v", key, size)
				}
			}
		})
	}
}

func TestAltEnterStartsANewLineInAMessage(t *testing.T) {
	talkTest(t, steering, func(d *driver, h *talkingHub, row wire.Delegation) {
		d.press("m", "one", "alt+enter", "two", "enter")
		same(d, h.sent, []wire.Send{{Ref: row.Ref, Text: "one\ntwo"}})
	})
}

func TestAt80ColumnsTheFooterHasTheKeysOfTheSelectedRow(t *testing.T) {
	changed := func() wire.Detail {
		d := answered()
		d.Changes = 2
		return d
	}
	for footer, row := range map[string]func() wire.Detail{
		"m message  n new  x cancel  enter details  L transcript":    steering,
		"a answer  d decline  x cancel  enter details  L transcript": questioning,
		"m follow up .*R retry  enter details  L transcript  D diff": changed,
	} {
		talkTest(t, row, func(d *driver, _ *talkingHub, _ wire.Delegation) {
			d.app.session.Transcripts = newFakeTranscript()
			d.press("1")
			d.see(footer)
			d.press("L")
			d.see("Move the orders", "esc back")
		})
	}
}

func TestALongReasonLeavesTheOutputInView(t *testing.T) {
	talkTest(t, holding(wire.Hold{Request: "r1", ToolCall: wire.ToolCall{Title: strings.Repeat("long ", 40)}}), func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.app.session.Settings = []string{strings.Repeat("setting ", 15)}
		d.press("1")
		d.see("setting", "against prod")
		d.press("a")
		d.seeNo("setting")
	})
}

func TestEnterOpensWhatAFollowUpFollows(t *testing.T) {
	followUp := func() wire.Detail {
		d := steering()
		d.Follows = ref("first", 3)
		return d
	}
	talkTest(t, followUp, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.press("enter")
		d.see("─ first #3")
	})
}

func TestThePreviewRendersAResult(t *testing.T) {
	done := func() wire.Detail {
		d := answered()
		d.Result = "All **412** pass.\n\n## Cause\n\nIn `skipTo`."
		return d
	}
	talkTest(t, done, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.press("1")
		d.see(`✓ done  All 412 pass\. +│\n.* Cause`)
	})
}

func TestAMessageCanBeWrittenWhileTheHubIsAway(t *testing.T) {
	talkTest(t, steering, func(d *driver, h *talkingHub, _ wire.Delegation) {
		h.locked(func() { h.access.Info.Connected = false })
		h.status.Draining, h.status.ReattachSecs = true, 120
		d.feed(model.Change{Changes: &wire.Changes{Status: &h.status}}, linkDown("the hub closed the connection", ""))
		d.wait(session.AccessEvery)
		d.see("work on for 2m00s")
		d.seeNo("shutting down")
		d.press("m", "Use staging.")
		d.see("cannot be sent now")
		d.press("enter")
		d.see("Use staging", "not connected")
		same(d, len(h.sent), 0)
	})
}

func TestTheEndOfAnExcerptIsNotTakenForLastWords(t *testing.T) {
	long := func() wire.Detail {
		d := answered()
		d.Result = "First. " + strings.Repeat("And more. ", 400) + "\n…[truncated by control plane: 39999 bytes total]"
		return d
	}
	talkTest(t, long, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.press("m")
		d.see("It began +First")
	})
}

func TestANarrowScreenHasTheResultInTheRowAndTheBranchInThePreview(t *testing.T) {
	isolated := func() wire.Detail {
		d := answered()
		d.Branch = "inflight/d-67de0239c3aa-12"
		return d
	}
	talkTest(t, isolated, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.press("1")
		d.see("build-3 .*Staging or prod", "─ inflight/d-67de0239c3aa-12 ─")
		d.resize(200, 50)
		d.see("inflight/d-67de0239c3aa-12 · Staging")
	})
}
