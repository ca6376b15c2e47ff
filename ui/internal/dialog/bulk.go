package dialog

import (
	"context"
	"errors"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

const bulkWorkers = 8

// bulk cancels many delegations, a few at a time, and shows an outcome for each. It goes on when its dialog is closed.
type bulk struct {
	widget.Pager
	s        *session.Session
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

func startBulk(host session.Host, targets []model.Delegation, reason string) tea.Cmd {
	b := &bulk{s: host.Session(), reason: reason, items: make([]bulkItem, len(targets)), cascaded: map[wire.Ref]bool{}}
	for i, target := range targets {
		b.items[i].ref = target.Ref
	}
	host.Session().LastBulk = b
	host.Open(b)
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
	err := b.s.Fleet.CanAct(b.s.Access, act)
	if err == nil {
		b.s.Cancelling[item.ref] = session.CancelledInBulk
	}
	return b.s.Call(func(ctx context.Context) session.Step {
		var acted wire.Acted
		if err == nil {
			acted, err = b.s.Commands.Act(ctx, act)
		}
		return func(host session.Host) tea.Cmd {
			b.record(item, acted, session.Unanswered(err))
			if b.answered == len(b.items) {
				b.report(host)
			}
			return b.sendNext()
		}
	})
}

func (b *bulk) record(item *bulkItem, acted wire.Acted, err error) {
	item.answered, item.refusal = true, err
	if b.answered++; err != nil {
		delete(b.s.Cancelling, item.ref)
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

func (b *bulk) report(host session.Host) {
	if b.refused > 0 {
		host.Fail(fmt.Sprintf("%s of %s were not cancelled", text.Count(b.refused), text.Count(len(b.items))),
			fmt.Errorf("press %s for each outcome", host.Keys().Key("status")))
	} else if host.Dialog() != b {
		host.Succeed("The hub accepted " + text.Plural(len(b.items), "cancel") + ".")
	}
}

func (b *bulk) Summary() string {
	return widget.Joined(", ", text.Count(b.answered-b.refused)+" accepted", text.Count(b.refused)+" refused", widget.Suffixed(widget.IfAny(len(b.items)-b.answered), " to go"))
}

// writeNear lists the refusals first. Only lines near the view are worked out, since there may be thousands.
func (b *bulk) writeNear(d *widget.Document, top, height int) {
	for i := range b.items {
		if item := &b.items[i]; b.isRefused(item) {
			label := "✗ refused"
			if errors.Is(item.refusal, session.ErrNoAnswer) {
				label = "? unknown"
			}
			d.Item(draw.Styled(theme.Bad, draw.Pad(label, 14)), theme.Plain, item.ref.Label()+": "+item.refusal.Error())
		}
	}
	for i := range b.items {
		switch item, at := &b.items[i], len(d.Lines); {
		case b.isRefused(item):
		case height > 0 && (at < top-height || at > top+2*height):
			d.Line(nil)
		default:
			state := b.stateOf(item)
			d.Line(draw.Styled(state.Style, draw.Pad(state.Label, 14)).Add(theme.Plain, item.ref.Label()))
		}
	}
}

func (b *bulk) stateOf(item *bulkItem) describe.Badge {
	if d, listed := b.s.Fleet.Delegation(item.ref); listed && (item.answered || b.s.Cancelling[item.ref] != session.NotCancelling) {
		return describe.BadgeOf(b.s, &d)
	}
	if item.answered {
		return describe.Cancelled
	}
	return describe.Badge{Style: theme.Muted, Label: "○ queued"}
}

func (b *bulk) Key(host session.Host, press tea.KeyMsg) tea.Cmd {
	return ScrollOrClose(&b.Pager, host, press)
}

func (b *bulk) Hints(session.Host) []widget.Hint {
	if b.answered < len(b.items) {
		return []widget.Hint{{Key: "↑↓", Does: "scroll"}, {Key: "esc", Does: "close; the cancels go on"}}
	}
	return []widget.Hint{{Key: "↑↓", Does: "scroll"}, {Key: "esc", Does: "close"}}
}

func (b *bulk) Draw(_ session.Host, body draw.Area) {
	frame := draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, "Cancel "+text.Count(len(b.items))+": "+b.Summary())}
	b.Show(widget.Window(body, 92, len(b.items)+b.refused+2), frame, func(d *widget.Document) { b.writeNear(d, b.Top, body.H) })
}

func (b *bulk) Write(d *widget.Document) { b.writeNear(d, 0, 0) }
