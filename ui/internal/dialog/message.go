package dialog

import (
	"cmp"
	"context"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/rules/talk"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/editor"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// messenger is Commands that can talk to work, as client.Operator can.
type messenger interface {
	scheduler
	Send(ctx context.Context, ref wire.Ref, text string) (wire.Sent, error)
}

// OffersMessage reports whether the selected delegation can be talked to. Held work needs a decision
// first, and the room goes to the keys that help with that.
func OffersMessage(host session.Host) bool {
	d, _ := session.SelectedWork(host)
	return WhyNotMessage(host) == "" && d.State != wire.StateHeld && (d.State.Live() || d.Resumable)
}

// WhyNotMessage guards [Message].
func WhyNotMessage(host session.Host) string {
	d, why := session.SelectedWork(host)
	if why != "" {
		return cmp.Or(whyNotTalk(host.Session(), nil), why)
	}
	s := host.Session()
	if _, talks := s.Commands.(messenger); talks && s.Access.Socket == model.SocketOurs && !s.Fleet.Link().Stock && (s.Stale() || !s.Access.Info.Connected) {
		return "" // the hub may be back by the time it is written, and what is typed must not land on the page
	}
	return whyNotTalk(s, &d.Delegation)
}

func whyNotTalk(s *session.Session, row *wire.Delegation) string {
	why := cmp.Or(s.WhyReadOnly(), widget.ErrorText(talk.CanSend(s.Fleet, s.Access, row)))
	if _, talks := s.Commands.(messenger); why == "" && !talks {
		return "this session cannot send messages"
	}
	return why
}

// Message opens the dialog for a message to live work, or a follow-up to ended work.
func Message(host session.Host) tea.Cmd {
	s := host.Session()
	target, _ := session.SelectedWork(host)
	if !target.State.Live() && !target.Resumable {
		return offerRetry(host, target)
	}
	m := &messageDialog{s: s, target: target, followsUp: !target.State.Live()}
	m.text.Set(s.Messages.TakeDraft(target.Ref))
	return host.Open(m)
}

func offerRetry(host session.Host, target model.Delegation) tea.Cmd {
	return host.Open(&Confirmation{
		Title: target.Label() + " cannot take a follow-up", Verb: "open a retry",
		Write: func(d *widget.Document) {
			d.Text(theme.Plain, widget.Sentence(talk.WhyNotResumable(&target.Delegation)))
			d.Text(theme.Plain, "A retry starts a new session from its whole prompt, which you can add to first.")
		},
		blocked: func() string { return WhyNotSpawn(host) },
		Confirm: func(host session.Host, _ string) tea.Cmd { return retry(host, target) },
	})
}

// messageDialog keeps what is typed through a refusal, esc, and the ending of its work.
type messageDialog struct {
	s         *session.Session
	target    model.Delegation
	followsUp bool // the user has been told that sending starts a follow-up
	text      editor.Editor
	sending   bool
	problem   string
}

// row is the target as it stands now.
func (m *messageDialog) row() model.Delegation {
	if now, listed := m.s.Fleet.Delegation(m.target.Ref); listed {
		m.target = now
	}
	return m.target
}

// Follows implements [session.Follower].
func (m *messageDialog) Follows() wire.Ref { return m.target.Ref }

// PutAside implements [session.Keeper].
func (m *messageDialog) PutAside(host session.Host) tea.Cmd {
	host.Dismiss()
	if m.sending || strings.TrimSpace(m.text.Text()) == "" {
		return nil
	}
	m.s.Messages.KeepDraft(m.target.Ref, m.text.Text())
	host.Inform("Not sent; " + host.Keys().Key("message") + " on " + m.target.Label() + " brings the text back.")
	return host.Prompts().Remember(m.text.Text())
}

func (m *messageDialog) Key(host session.Host, press tea.KeyMsg) tea.Cmd {
	if press.Type == tea.KeyEsc {
		return m.PutAside(host)
	}
	if m.sending {
		return nil
	}
	m.problem = ""
	switch name := widget.KeyName(press); {
	case press.Paste:
		if !m.text.Insert(widget.Pasted(press)) {
			m.problem = "That is too much to paste."
		}
	case name == "enter" && host.TypedAhead(): // stray typing must not reach an agent
	case name == "enter", name == "ctrl+s":
		return m.send(host)
	case name == "ctrl+o":
		return host.Edit(m.text.Text(), func(edited string, err error) {
			m.problem = widget.Sentence(widget.ErrorText(err))
			if err == nil && !m.text.Set(edited) {
				m.problem = "The edited text is too long."
			}
		})
	default:
		m.text.Key(press)
	}
	return nil
}

func (m *messageDialog) whyNotSend(row *model.Delegation) string {
	why := whyNotTalk(m.s, &row.Delegation)
	switch {
	case why != "":
		return why
	case row.State.Live(), strings.TrimSpace(m.text.Text()) == "":
		return widget.ErrorText(talk.CheckText(m.text.Text()))
	case !row.Resumable:
		return "it has ended, and cannot take a follow-up: " + talk.WhyNotResumable(&row.Delegation)
	}
	return widget.ErrorText(m.s.Fleet.CanSpawn(m.s.Access, talk.FollowUp(m.s.Fleet, m.s.Access, &row.Delegation, m.text.Text())))
}

func (m *messageDialog) send(host session.Host) tea.Cmd {
	s, row, message := m.s, m.row(), m.text.Text()
	m.problem = widget.Sentence(m.whyNotSend(&row))
	if m.problem != "" {
		return nil
	}
	if !row.State.Live() && !m.followsUp {
		m.followsUp, m.problem = true, "Not sent: it has ended meanwhile. Send again to start a follow-up."
		return nil
	}
	m.sending = true
	commands := s.Commands.(messenger)
	if !m.followsUp {
		return tea.Batch(host.Prompts().Remember(message), s.Call(func(ctx context.Context) session.Step {
			sent, err := commands.Send(ctx, row.Ref, message)
			return m.answered(err, func(host session.Host, _ bool) tea.Cmd {
				s.FollowMessage(host, row.Ref, sent.Message, message)
				return nil
			})
		}))
	}
	request, id := talk.FollowUp(s.Fleet, s.Access, &row.Delegation, message), talk.FollowUpID(s.Fleet, &row.Delegation)
	how := wire.Scheduling{Detached: s.Fleet.CanDetach(s.Access) == nil}
	return tea.Batch(host.Prompts().Remember(message), s.Call(func(ctx context.Context) session.Step {
		started, err := commands.SpawnWith(ctx, id, request, wire.Ref{}, how)
		return m.answered(err, func(host session.Host, wasOpen bool) tea.Cmd {
			return announceSpawn(host, request, how, started, wasOpen)
		})
	}))
}

// answered closes the dialog and goes on with taken, or else says why not and keeps the text.
func (m *messageDialog) answered(err error, taken func(host session.Host, wasOpen bool) tea.Cmd) session.Step {
	return func(host session.Host) tea.Cmd {
		m.sending = false
		if err == nil {
			return taken(host, dismissIfOpen(host, m))
		}
		outcome := session.WasNot("The message", "sent", err)
		if host.Dialog() == m {
			m.problem = outcome + ": " + session.Unanswered(err).Error()
			return nil
		}
		m.s.Messages.KeepDraft(m.target.Ref, m.text.Text())
		return host.Fail(outcome+" ("+host.Keys().Key("message")+" on "+m.target.Label()+" brings it back)", session.Unanswered(err))
	}
}

func (m *messageDialog) Hints(session.Host) []widget.Hint {
	does := "send"
	if m.followsUp {
		does = "start the follow-up"
	}
	return []widget.Hint{{Key: "enter", Does: does, Off: m.sending}, {Key: "esc", Does: "close"}, {Key: "ctrl+j", Does: "new line"}, {Key: "ctrl+o", Does: "editor"}}
}

func (m *messageDialog) Draw(host session.Host, body draw.Area) {
	const textRows, contextRows = 7, 12
	row, width := m.row(), widget.WindowWidth(body, 92)
	title := "Message to "
	if m.followsUp {
		title = "Follow up "
	}
	var about widget.Document
	about.Reset(width - 4)
	m.writeContext(&about, &row)
	status := m.status(&row, width-4)
	context := widget.Clipped(about.Lines, max(min(contextRows, body.H-2-len(status)-4), 1))
	frame := draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, title+row.Label()), Note: whereNote(host)}
	inside := widget.Window(body, width, min(body.H, len(context)+textRows+len(status)+2)).Box(frame).Pad(1)
	inside.CutBottom(len(status)).Lines(status)
	inside.CutTop(len(context)).Lines(context)
	box := inside.Box(draw.Frame{Style: theme.Accent})
	box.CutLeft(1)
	top, total := m.text.Draw(box, !m.sending)
	inside.Scrollbar(top, box.H, total)
}

// writeContext shows what the user is replying to.
func (m *messageDialog) writeContext(d *widget.Document, row *model.Delegation) {
	detail, _ := m.s.Fleet.Detail(row.Ref)
	standing := *row
	if detail.Result != "" {
		standing.Conclusion = ""
	}
	describe.Standing(m.s, d, &standing)
	d.Fact("Route", theme.Plain, describe.Route(&row.Delegation))
	d.Fact("Prompt", theme.Plain, widget.Shortened(row.Summary, d.Width-widget.LabelWidth))
	if strings.HasSuffix(detail.Result, " bytes total]") { // an excerpt, whose end is not the agent's last words
		d.Excerpt(draw.Styled(theme.Muted, draw.Pad("It began", widget.LabelWidth)), detail.Result, 3)
	} else {
		d.Tail(draw.Styled(theme.Muted, draw.Pad("It said", widget.LabelWidth)), cmp.Or(detail.Result, detail.Output), 3)
	}
	describe.Messages(m.s, d, &row.Delegation, detail.Messages[max(0, len(detail.Messages)-1):])
}

func (m *messageDialog) status(row *model.Delegation, width int) []draw.Line {
	style, glyph, words := theme.Muted, "›", talk.Outlook(&row.Delegation)
	switch blocked := whyNotTalk(m.s, &row.Delegation); {
	case m.problem != "":
		style, glyph, words = theme.Bad, "✗", m.problem
	case m.sending:
		style, glyph, words = theme.Active, "◌", "Sending…"
	case blocked != "":
		style, glyph, words = theme.Warn, "▲", "It cannot be sent now: "+blocked+"."
	case row.State.Live():
	case !m.followsUp:
		style, glyph, words = theme.Warn, "▲", "It has ended meanwhile, so this can no longer reach it as a message."
	case row.Stop == wire.StopUnconfirmed:
		style, glyph, words = theme.Warn, "▲", "It may still be running: its stop was never confirmed. A follow-up would share its session."
	default:
		words = "A new attempt resumes its agent's session on " + string(talk.WorkerOf(&row.Delegation)) + text.Prefixed(", on the branch ", row.Branch) + "."
	}
	return widget.Remark(style, glyph, words, width, 3)
}
