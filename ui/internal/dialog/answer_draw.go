package dialog

import (
	"cmp"
	"slices"

	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

func (f *answerForm) Hints(session.Host) []widget.Hint {
	if f.asked == nil {
		return []widget.Hint{{Key: "esc", Does: "close"}}
	}
	if len(f.stops) == 0 {
		return []widget.Hint{{Key: "enter", Does: "agree"}, {Key: "esc", Does: "close"}}
	}
	stop, enter := f.stops[f.at], "next"
	if stop.entry == len(f.entries)-1 {
		enter = "send"
	}
	entry := f.entries[stop.entry]
	if entry.typed == nil && entry.Type != wire.InputChoices {
		enter = "choose, " + enter
	}
	hints := []widget.Hint{{Key: "enter", Does: enter}, {Key: "esc", Does: "close"}, {Key: "↑↓", Does: "move"}}
	if entry.Type == wire.InputChoices {
		hints = append(hints, widget.Hint{Key: "space", Does: "tick"})
	}
	if enter != "send" {
		hints = append(hints, widget.Hint{Key: "ctrl+s", Does: "send"})
	}
	return hints
}

func (f *answerForm) Draw(host session.Host, body draw.Area) {
	f.load()
	width := widget.WindowWidth(body, 92)
	var d widget.Document
	d.Reset(width - 4)
	lineOf := f.write(&d)
	status := f.status(width - 4)
	frame := draw.Frame{Style: theme.Held, Title: draw.Styled(theme.Bold, "Answer "+f.target.Label()), Note: whereNote(host)}
	window := widget.Window(body, width, min(body.H, len(d.Lines)+len(status)+2))
	inside := window.Box(frame).Pad(1)
	inside.CutBottom(len(status)).Lines(status)

	f.height = inside.H
	if f.reveal && len(f.stops) > 0 { // with the heading above the cursor, and the description below
		f.top, f.reveal = min(max(f.top, lineOf[f.at]+2-inside.H), lineOf[f.at]-min(2, inside.H-1)), false
	}
	f.top = max(min(f.top, len(d.Lines)-inside.H), 0)
	inside.Lines(d.Lines[f.top:])
	window.Scrollbar(f.top, inside.H, len(d.Lines))
	for i, stop := range f.stops {
		if field, y := f.entries[stop.entry].typed, lineOf[i]-f.top; field != nil && y >= 0 && y < inside.H {
			row := inside.Row(y)
			row.CutLeft(2)
			field.Draw(row, i == f.at && !f.sending, "")
		}
	}
}

// write lays the form out, and returns the line of each stop. Typed values are drawn over their lines.
func (f *answerForm) write(d *widget.Document) (lineOf []int) {
	d.Fact("Route", theme.Plain, describe.Route(&f.target.Delegation))
	d.Fact("Prompt", theme.Plain, widget.Shortened(f.target.Summary, d.Width-widget.LabelWidth))
	d.Gap()
	if f.asked == nil {
		d.Text(theme.Bold, f.target.Asks)
		d.Text(theme.Muted, widget.Sentence(f.whyUnseen()))
		return nil
	}
	d.Text(theme.Bold, f.asked.Text)
	for i, stop := range f.stops {
		entry := &f.entries[stop.entry]
		if stop.option == 0 {
			f.writeHeading(d, entry, stop.entry == f.stops[f.at].entry)
		}
		lineOf = append(lineOf, len(d.Lines))
		cursor, style := draw.Styled(theme.Plain, "  "), theme.Plain
		if i == f.at {
			cursor, style = draw.Styled(theme.Accent|theme.Bold, "› "), theme.Accent|theme.Bold
		}
		if entry.typed != nil {
			d.Line(cursor)
			continue
		}
		option := entry.Options[stop.option]
		d.Item(cursor.Add(style, entry.mark(option)+" "), style, cmp.Or(option.Title, option.Value))
		if option.Description != "" {
			d.Item(draw.Styled(theme.Plain, "      "), theme.Muted, option.Description)
		}
	}
	return lineOf
}

func (f *answerForm) writeHeading(d *widget.Document, entry *answerEntry, focused bool) {
	style, about := theme.Bold, entry.Description
	if focused {
		style |= theme.Accent
	}
	if entry.Required {
		about = text.Joined(" · ", "required", about)
	}
	d.Gap()
	d.Item(draw.Styled(style, widget.Shortened(cmp.Or(entry.Title, entry.Key), d.Width/2)+"  "), theme.Muted, about)
}

func (e *answerEntry) mark(option wire.Option) string {
	marks := [2]string{"( )", "(●)"}
	if e.Type == wire.InputChoices {
		marks = [2]string{"[ ]", "[✓]"}
	}
	if slices.Contains(e.chosen, option.Value) {
		return marks[1]
	}
	return marks[0]
}

func (f *answerForm) status(width int) []draw.Line {
	style, glyph, words := theme.Warn, "▲", widget.Sentence(f.s.WhyNotAct(f.act()))
	switch {
	case f.sending:
		style, glyph, words = theme.Active, "◌", "Sending…"
	case f.problem != "":
		style, glyph, words = theme.Bad, "✗", f.problem
	}
	return widget.Remark(style, glyph, words, width, 3)
}
