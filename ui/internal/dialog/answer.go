package dialog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/rules/hold"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// answerForm answers the question that was on screen when it opened, and no later one.
type answerForm struct {
	s      *session.Session
	target model.Delegation

	asked   *wire.Hold // nil until the detail has been read
	entries []answerEntry
	stops   []answerStop
	at      int // in stops

	top, height int  // of the lines in view
	reveal      bool // the cursor has moved, and must be brought into view
	sending     bool
	problem     string
}

// answerEntry is what has been given for one input: typed, or else chosen.
type answerEntry struct {
	wire.Input
	typed  *widget.Field
	chosen []string
}

// answerStop is a place for the cursor: a typed entry, or one option of an entry.
type answerStop struct{ entry, option int }

func openAnswerForm(host session.Host, target model.Delegation) tea.Cmd {
	s := host.Session()
	if kept, ok := s.Answering.(*answerForm); ok && kept.target.Ref == target.Ref && kept.target.Request == target.Request {
		return host.Open(kept)
	}
	return host.Open(&answerForm{s: s, target: target})
}

// whyUnseen says why the question cannot be shown whole, or returns "".
func (f *answerForm) whyUnseen() string {
	if detail, _ := f.s.Detail(f.target.Ref); describe.HoldWithheld(&detail) {
		return "this namespace is metadata_only, so only its initiator can read and answer the question"
	}
	return f.s.WhyHoldUnseen(f.target.Ref, f.target.Request)
}

// load builds the form once the question is known.
func (f *answerForm) load() {
	if f.asked != nil || f.whyUnseen() != "" {
		return
	}
	detail, _ := f.s.Detail(f.target.Ref)
	f.asked = detail.Hold
	for i, input := range f.asked.Form {
		entry := answerEntry{Input: input}
		if input.Type == wire.InputBoolean {
			entry.Options = []wire.Option{{Value: "true", Title: "Yes"}, {Value: "false", Title: "No"}}
		}
		if len(entry.Options) == 0 {
			entry.typed = widget.NewField(strings.Join(input.Default, ""), "type "+hold.Takes(input)+" here")
			f.stops = append(f.stops, answerStop{entry: i})
		}
		for option := range entry.Options {
			f.stops = append(f.stops, answerStop{i, option})
			if value := entry.Options[option].Value; slices.Contains(input.Default, value) {
				entry.chosen = append(entry.chosen, value)
			}
		}
		f.entries = append(f.entries, entry)
	}
	f.moveTo(0)
	f.reveal = false // the question is read first
}

// moveTo puts the cursor on an entry, at what is chosen there.
func (f *answerForm) moveTo(entry int) {
	if entry < 0 || entry >= len(f.entries) {
		return
	}
	e := &f.entries[entry]
	option := slices.IndexFunc(e.Options, func(o wire.Option) bool { return slices.Contains(e.chosen, o.Value) })
	f.at, f.reveal = slices.Index(f.stops, answerStop{entry, max(option, 0)}), true
}

// Follows implements [session.Follower].
func (f *answerForm) Follows() wire.Ref { return f.target.Ref }

// PutAside implements [session.Keeper].
func (f *answerForm) PutAside(host session.Host) tea.Cmd {
	f.s.Answering = f
	return host.Dismiss()
}

func (f *answerForm) Key(host session.Host, press tea.KeyMsg) tea.Cmd {
	name := widget.KeyName(press)
	if press.Type == tea.KeyEsc {
		return f.PutAside(host)
	}
	f.load()
	if f.sending || f.asked == nil || host.TypedAhead() {
		return nil
	}
	f.problem = ""
	switch {
	case name == "ctrl+s", name == "enter" && len(f.stops) == 0:
		return f.send(host)
	case name == "pgup":
		f.top -= f.height / 2
	case name == "pgdown":
		f.top += f.height / 2
	case len(f.stops) > 0:
		return f.edit(host, press, name)
	}
	return nil
}

func (f *answerForm) edit(host session.Host, press tea.KeyMsg, name string) tea.Cmd {
	stop := f.stops[f.at]
	entry := &f.entries[stop.entry]
	f.reveal = true
	switch typing := entry.typed != nil; {
	case name == "up", name == "k" && !typing:
		f.at = max(f.at-1, 0)
	case name == "down", name == "j" && !typing:
		f.at = min(f.at+1, len(f.stops)-1)
	case name == "shift+tab":
		f.moveTo(stop.entry - 1)
	case name == "tab":
		f.moveTo(stop.entry + 1)
	case name == "enter":
		if !typing && entry.Type != wire.InputChoices {
			entry.chosen = []string{entry.Options[stop.option].Value}
		}
		if stop.entry == len(f.entries)-1 {
			return f.send(host)
		}
		f.moveTo(stop.entry + 1)
	case typing:
		entry.typed.Key(press)
	case name == "space":
		entry.toggle(entry.Options[stop.option].Value)
	}
	return nil
}

func (e *answerEntry) toggle(value string) {
	switch at := slices.Index(e.chosen, value); {
	case at >= 0:
		e.chosen = slices.Delete(e.chosen, at, at+1)
	case e.Type == wire.InputChoices:
		e.chosen = append(e.chosen, value)
	default:
		e.chosen = []string{value}
	}
}

func (f *answerForm) act() wire.Act {
	answer := &wire.Answer{}
	for _, entry := range f.entries {
		values := entry.chosen
		if entry.typed != nil && strings.TrimSpace(entry.typed.Value()) != "" {
			values = []string{strings.TrimSpace(entry.typed.Value())}
		}
		for _, value := range values {
			answer.Values = append(answer.Values, wire.Field{Name: entry.Key, Value: value})
		}
	}
	return wire.Act{Kind: wire.ActApprove, Ref: f.target.Ref, Request: f.target.Request, Answer: answer}
}

func (f *answerForm) send(host session.Host) tea.Cmd {
	act := f.act()
	err := hold.CheckAnswer(f.asked.Form, *act.Answer)
	if wrong, ok := errors.AsType[*hold.InputError](err); ok {
		f.moveTo(slices.IndexFunc(f.entries, func(e answerEntry) bool { return e.Key == wrong.Input.Key }))
		err = errors.New(cmp.Or(wrong.Input.Title, wrong.Input.Key) + ": " + wrong.Cause.Error())
	} else if len(act.Answer.Values) == 0 && len(f.entries) > 0 {
		err = errors.New("give an answer; to decline, close this and press " + host.Keys().Key("deny"))
	}
	f.problem = widget.Sentence(cmp.Or(f.s.WhyNotAct(act), widget.ErrorText(err)))
	if f.problem != "" {
		return nil
	}
	f.sending = true
	return f.s.Call(func(ctx context.Context) session.Step {
		acted, err := f.s.Commands.Act(ctx, act)
		return func(host session.Host) tea.Cmd {
			f.sending = false
			if err != nil && host.Dialog() == f {
				f.problem = session.WasNot("It", "answered", err) + ": " + session.Unanswered(err).Error()
				return nil
			}
			dismissIfOpen(host, f)
			return session.ReportAct(host, "The question of "+f.target.Label(), "answered", acted, err)
		}
	})
}
