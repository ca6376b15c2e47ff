package ui

import (
	"cmp"

	"inflight/internal/text"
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
		frame.Foot = draw.Styled(theme.Muted, text.Count(total-len(shown))+" more")
	}
	inside := area.Box(frame).Pad(1)
	if total == 0 {
		placeholder(inside, theme.Plain, "No workers", "Start one with inflight run.")
	}
	nameWidth, loadWidth, barWidth, gap := 0, 0, 0, 1
	if inside.W >= 44 {
		gap = 2
	}
	for i := range shown {
		nameWidth = max(nameWidth, min(draw.Width(string(shown[i].Name)), inside.W/3))
		loadWidth = max(loadWidth, len(load(&shown[i])))
		barWidth = max(barWidth, int(min(shown[i].MaxSessions, uint32(4*gap))))
	}
	for y := range shown {
		agent, row := &shown[y], inside.Row(y)
		row.CutLeft(nameWidth+gap).Sub(0, 0, nameWidth, 1).Text(0, theme.Plain, string(agent.Name))
		paintSlots(row.CutLeft(barWidth), agent)
		row.CutLeft(loadWidth + 1).Right(draw.Styled(theme.Muted, load(agent)))
		b := agentBadge(agent)
		if x := row.Text(gap, b.style, b.label); row.W-x > 5 {
			row.Text(x+gap, theme.Muted, cmp.Or(agent.Note, agent.Attention))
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
	inside := area.Box(frame).Pad(1)
	if inside.W >= 100 {
		main := inside.CutLeft(inside.W * 11 / 20)
		o.preview.reset(inside.W)
		o.writeAside(&o.preview, &detail, &row)
		inside.Lines(clipped(o.preview.lines, inside.H))
		inside = main.Sub(0, 0, main.W-3, main.H)
	}
	o.preview.reset(inside.W)
	o.writePreview(&o.preview, &detail, &row, inside.H)
	inside.Lines(o.preview.lines)
}

// writePreview gives the ledger whatever lines the reason and the prompt leave.
func (o *overview) writePreview(d *document, detail *model.Detail, row *model.Delegation, height int) {
	roomy := height >= 10
	b := o.s.badgeOf(row)
	switch style, stop := stopWords(row.Stop); {
	case row.Attention != "":
		d.text(b.style&^theme.Bold, row.Attention)
	case stop != "":
		d.text(style, "Stop "+stop)
	}
	if roomy || row.Stop == "" {
		d.excerpt(nil, cmp.Or(detail.Prompt, row.Summary), 1+height/8)
	}
	if !row.State.Live() && (roomy || row.Stop == "") {
		ending := o.s.conclusion(row)
		if row.State != wire.StateCancelled {
			ending = cmp.Or(detail.Error, detail.Result, ending)
		}
		d.excerpt(draw.Styled(b.style, b.label+"  "), ending, 1+height/5)
	}
	if roomy {
		d.gap()
	}
	o.s.writeLedger(d, detail, max(height-len(d.lines)-1, 1), "")
	if left := height - len(d.lines) - 2; left > 0 && row.State.Live() && detail.Output != "" {
		d.heading("Output", "")
		output := draw.Wrap(draw.Styled(theme.Plain, "  "), theme.Muted, tail(detail.Output, left), d.width)
		d.lines = append(d.lines, output[max(len(output)-left, 0):]...)
	}
}

func (o *overview) writeAside(d *document, detail *model.Detail, row *model.Delegation) {
	o.s.writeFacts(d, detail, row)
	writePlan(d, detail.Plan)
}
