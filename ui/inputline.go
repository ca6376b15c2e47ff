package ui

import (
	"errors"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/page"
	"inflight/ui/internal/widget"
)

// inputLine takes a filter, a search or a time range in place of the footer, and applies it as it is typed.
type inputLine struct {
	label    string
	field    *widget.Field
	before   string
	apply    func(value string) error
	complete func(value string) []model.Completion // may be nil

	problem error
	stem    string // what the offers complete
	offers  []model.Completion
	chosen  int // -1 until tab is pressed
}

func (a *app) startInput(in *inputLine, placeholder string) tea.Cmd {
	in.field = widget.NewField(in.before, placeholder)
	in.offer()
	a.input = in
	return nil
}

func (a *app) startFilter() tea.Cmd {
	list := a.Page().(page.Filterable)
	return a.startInput(&inputLine{label: "/", before: list.Filter(), apply: list.SetFilter, complete: list.Completions},
		"text, field:value, -not, a OR b, age:>5m")
}

func (a *app) startSearch() tea.Cmd {
	text := a.Page().(page.Searcher)
	return a.startInput(&inputLine{label: "/", apply: func(query string) error {
		text.Search(query)
		return nil
	}}, "search")
}

func (in *inputLine) offer() {
	in.stem, in.offers, in.chosen = in.field.Value(), nil, -1
	if in.complete != nil {
		in.offers = in.complete(in.stem)
	}
}

func (in *inputLine) Key(a *app, press tea.KeyMsg) tea.Cmd {
	switch press.Type {
	case tea.KeyEsc:
		a.input, in.problem = nil, in.apply(in.before)
	case tea.KeyEnter:
		if in.problem == nil {
			a.input = nil
		}
	case tea.KeyTab, tea.KeyShiftTab:
		in.cycle(press.Type == tea.KeyShiftTab)
	case tea.KeyUp:
		a.Page().Move(widget.Motion{Lines: -1})
	case tea.KeyDown:
		a.Page().Move(widget.Motion{Lines: 1})
	default:
		if in.field.Key(press) {
			in.problem = in.apply(in.field.Value())
			in.offer()
		}
	}
	return nil
}

func (in *inputLine) cycle(backwards bool) {
	if len(in.offers) == 0 {
		return
	}
	in.chosen = widget.NextChoice(in.chosen, len(in.offers), backwards)
	offer := in.offers[in.chosen]
	in.field.Set(in.stem[:offer.Start] + offer.Text)
	in.problem = in.apply(in.field.Value())
	if len(in.offers) == 1 {
		in.offer() // a field's values come next
	}
}

// Draw takes the footer, and the lines above it for completions and an error.
func (in *inputLine) Draw(screen *draw.Area) {
	row := screen.CutBottom(1).Pad(1)
	row.CutLeft(row.Text(0, theme.Accent|theme.Bold, in.label))
	if row.W > 70 {
		row.W = row.Right(widget.HintLine([]widget.Hint{{Key: "enter", Does: "keep"}, {Key: "esc", Does: "undo"}})) - 2
	}
	in.field.Draw(row, true, "")
	if in.complete != nil {
		in.drawOffers(screen.CutBottom(1).Pad(1))
	}
	if in.problem == nil {
		return
	}
	message, style := in.problem.Error(), theme.Bad
	if len(in.offers) > 0 {
		style = theme.Muted // it is only unfinished
	}
	if fault, ok := errors.AsType[*model.FilterError](in.problem); ok {
		if value := in.field.Value(); style == theme.Bad && fault.End <= len(value) && draw.Width(value) < row.W-1 {
			row.Sub(draw.Width(value[:fault.Start]), 0, draw.Width(value[fault.Start:fault.End]), 1).
				Restyle(func(theme.Style) theme.Style { return theme.Bad | theme.Inverse })
		}
	}
	lines := widget.Remark(style, "✗", message, screen.W-2, 2)
	screen.CutBottom(len(lines)).Pad(1).Lines(lines)
}

func (in *inputLine) drawOffers(row draw.Area) {
	if len(in.offers) == 0 {
		return
	}
	texts := make([]string, len(in.offers))
	for i, offer := range in.offers {
		texts[i] = offer.Text
	}
	line := draw.Styled(theme.Accent, "tab ")
	if only := in.offers[max(in.chosen, 0)]; len(in.offers) == 1 || in.chosen >= 0 {
		if strings.TrimSpace(only.Help) != "" {
			row.W = row.Right(draw.Styled(theme.Muted, only.Help)) - 2
		}
	}
	row.Line(0, append(line, widget.ChoicesLine(texts, in.chosen, row.W-4)...))
}

func (a *app) ReadLine(label, placeholder string, apply func(string) error) tea.Cmd {
	return a.startInput(&inputLine{label: label, apply: apply}, placeholder)
}

func (a *app) ReadingLine() bool { return a.input != nil }
