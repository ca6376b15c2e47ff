package ui

import (
	"context"
	"errors"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

const bulkWorkers = 8

// bulk cancels many delegations, a few at a time, and shows an outcome for each. It goes on when its dialog is closed.
type bulk struct {
	pager
	s        *session
	reason   string
	items    []bulkItem
	sent     int
	answered int
	refused  int
	cascaded map[wire.Ref]bool // ended with a parent in this bulk
}

type bulkItem struct {
	ref      wire.Ref
	answered bool
	refusal  error
}

func (a *app) startBulk(targets []model.Delegation, reason string) tea.Cmd {
	b := &bulk{s: a.session, reason: reason, items: make([]bulkItem, len(targets)), cascaded: map[wire.Ref]bool{}}
	for i, target := range targets {
		b.items[i].ref = target.Ref
	}
	a.session.lastBulk = b
	a.open(b)
	cmds := make([]tea.Cmd, bulkWorkers)
	for i := range cmds {
		cmds[i] = b.sendNext()
	}
	return tea.Batch(cmds...)
}

func (b *bulk) sendNext() tea.Cmd {
	if b.sent == len(b.items) {
		return nil
	}
	item := &b.items[b.sent]
	act := wire.Act{Kind: wire.ActCancel, Ref: item.ref, Reason: b.reason}
	b.sent++
	err := b.s.fleet.CanAct(b.s.access, act)
	if err == nil {
		b.s.cancelling[item.ref] = cancelledInBulk
	}
	return b.s.call(func(ctx context.Context) step {
		var acted wire.Acted
		if err == nil {
			acted, err = b.s.Commands.Act(ctx, act)
		}
		return func(a *app) tea.Cmd {
			b.record(item, acted, unanswered(err))
			if b.answered == len(b.items) {
				b.report(a)
			}
			return b.sendNext()
		}
	})
}

func (b *bulk) record(item *bulkItem, acted wire.Acted, err error) {
	item.answered, item.refusal = true, err
	if b.answered++; err != nil {
		delete(b.s.cancelling, item.ref)
	}
	for _, child := range acted.Children {
		b.cascaded[child] = true
	}
	b.refused = 0
	for i := range b.items[:b.sent] {
		if b.isRefused(&b.items[i]) {
			b.refused++
		}
	}
}

func (b *bulk) isRefused(item *bulkItem) bool { return item.refusal != nil && !b.cascaded[item.ref] }

func (b *bulk) report(a *app) {
	if b.refused > 0 {
		a.fail(fmt.Sprintf("%s of %s were not cancelled", text.Count(b.refused), text.Count(len(b.items))),
			fmt.Errorf("press %s for each outcome", a.keys.key("status")))
	} else if a.dialog != b {
		a.succeed("The hub accepted " + text.Plural(len(b.items), "cancel") + ".")
	}
}

func (b *bulk) summary() string {
	return joined(", ", text.Count(b.answered-b.refused)+" accepted", text.Count(b.refused)+" refused", suffixed(ifAny(len(b.items)-b.answered), " to go"))
}

func suffixed(s, suffix string) string {
	if s == "" {
		return ""
	}
	return s + suffix
}

// write lists the refusals first. Only lines near the view are worked out, since there may be thousands.
func (b *bulk) write(d *document, top, height int) {
	for i := range b.items {
		if item := &b.items[i]; b.isRefused(item) {
			label := "✗ refused"
			if errors.Is(item.refusal, errNoAnswer) {
				label = "? unknown"
			}
			d.item(draw.Styled(theme.Bad, draw.Pad(label, 14)), theme.Plain, item.ref.Label()+": "+item.refusal.Error())
		}
	}
	for i := range b.items {
		switch item, at := &b.items[i], len(d.lines); {
		case b.isRefused(item):
		case height > 0 && (at < top-height || at > top+2*height):
			d.line(nil)
		default:
			state := b.stateOf(item)
			d.line(draw.Styled(state.style, draw.Pad(state.label, 14)).Add(theme.Plain, item.ref.Label()))
		}
	}
}

func (b *bulk) stateOf(item *bulkItem) badge {
	if d, listed := b.s.fleet.Delegation(item.ref); listed && (item.answered || b.s.cancelling[item.ref] != notCancelling) {
		return b.s.badgeOf(&d)
	}
	if item.answered {
		return cancelled
	}
	return badge{style: theme.Muted, label: "○ queued"}
}

func (b *bulk) key(a *app, press tea.KeyMsg) tea.Cmd { return b.scrollOrClose(a, press) }

func (b *bulk) hints(*app) []hint {
	if b.answered < len(b.items) {
		return []hint{{key: "↑↓", does: "scroll"}, {key: "esc", does: "close; the cancels go on"}}
	}
	return []hint{{key: "↑↓", does: "scroll"}, {key: "esc", does: "close"}}
}

func (b *bulk) draw(_ *app, body draw.Area) {
	frame := draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, "Cancel "+text.Count(len(b.items))+": "+b.summary())}
	b.show(window(body, 92, len(b.items)+b.refused+2), frame, func(d *document) { b.write(d, b.top, body.H) })
}
