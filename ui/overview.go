package ui

import (
	"cmp"

	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// overview is the list of delegations above the workers and a preview of the selected row.
type overview struct {
	*workPage
	workers *model.List[wire.AgentKey, model.Agent]
	preview document
}

func newOverview(s *session) *overview {
	workers, _ := model.ParseFilter[model.Agent]("type:worker") // a constant that parses
	o := &overview{workPage: newWorkPage(s), workers: s.fleet.Agents(workers, model.Sort{})}
	o.tree = true
	o.reload()
	return o
}

func (o *overview) follows() wire.Ref {
	d, _ := o.selected()
	return d.Ref
}

func (o *overview) draw(a *app, area draw.Area) {
	if area.H < 15 || (!o.s.live() && !o.s.stale()) {
		o.workPage.draw(a, area)
		return
	}
	lower := area.CutBottom(min(max((a.height-3)*2/5, 7), 20, area.H-7))
	o.workPage.draw(a, area)
	if lower.W >= 76 {
		o.drawWorkers(lower.CutLeft(min(max(lower.W*2/5, 36), 72)))
	}
	o.drawPreview(lower)
}

func (o *overview) drawWorkers(area draw.Area) {
	frame, total := titled("Agents"), o.workers.Len()
	shown := o.workers.Window(0, area.H-2)
	if total > len(shown) {
		frame.Foot = draw.Styled(theme.Muted, count(total-len(shown))+" more")
	}
	inside := area.Box(frame).Pad(1)
	if total == 0 {
		placeholder(inside, theme.Plain, "No workers", "Start one with inflight run.")
	}
	nameWidth, loadWidth, barWidth := 0, 0, 4
	for i := range shown {
		nameWidth = max(nameWidth, min(draw.Width(string(shown[i].Name)), inside.W/3))
		loadWidth = max(loadWidth, len(load(&shown[i])))
	}
	if inside.W >= 50 {
		barWidth = 8
	}
	for y := range shown {
		agent, row := &shown[y], inside.Row(y)
		row.CutLeft(nameWidth+1).Sub(0, 0, nameWidth, 1).Text(0, theme.Plain, string(agent.Name))
		paintSlots(row.CutLeft(barWidth), agent)
		row.CutLeft(loadWidth + 1).Right(draw.Styled(theme.Muted, load(agent)))
		b := agentBadge(agent)
		if x := row.Text(1, b.style, b.label); row.W-x > 3 {
			row.Text(x+1, theme.Muted, cmp.Or(agent.Note, agent.Attention))
		}
	}
}

func (o *overview) drawPreview(area draw.Area) {
	row, why := o.selected()
	if why != "" {
		placeholder(area.Box(titled("Details")), theme.Muted, "Nothing selected", "")
		return
	}
	detail, _ := o.s.fleet.Detail(row.Ref)
	frame := draw.Frame{Style: theme.Border, Title: refTitle(row.Ref), Note: draw.Styled(theme.Muted, route(&row.Delegation))}
	inside, d := area.Box(frame).Pad(1), &o.preview
	d.reset(inside.W)
	roomy := inside.H >= 10
	section := func() {
		if roomy {
			d.gap()
		}
	}
	if row.Attention != "" {
		d.text(o.s.badgeOf(&row).style&^theme.Bold, row.Attention)
	}
	if style, words := stopWords(row.Stop); words != "" {
		d.text(style, "Stop "+words)
	}
	d.lines = append(d.lines, clipped(draw.Wrap(nil, theme.Plain, wire.Clip(cmp.Or(detail.Prompt, row.Summary), 1024), d.width-2), 1+inside.H/8)...)
	if !row.State.Live() && row.Conclusion != "" {
		section()
		b := stateBadge(row.State)
		ending := wire.Clip(cmp.Or(detail.Error, detail.Result, row.Conclusion), 1024)
		d.lines = append(d.lines, clipped(draw.Wrap(draw.Styled(b.style, b.label+"  "), theme.Plain, ending, d.width-2), 1+inside.H/5)...)
	}
	section()
	d.line(draw.Styled(theme.Bold, ledgerTitle(&detail)))
	o.s.writeLedger(d, &detail, max(inside.H-len(d.lines), 1))
	if left := inside.H - len(d.lines) - 2; left > 0 && row.State.Live() && detail.Output != "" {
		d.heading("Output", "")
		output := draw.Wrap(draw.Styled(theme.Plain, "  "), theme.Muted, tail(detail.Output, left), d.width)
		d.lines = append(d.lines, output[max(len(output)-left, 0):]...)
	}
	inside.Lines(d.lines)
}
