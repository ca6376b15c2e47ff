package hub

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"inflight/model/wire"
)

func (c *conn) readiness(id wire.CallID, p *wire.Readiness) *wire.Error {
	boundReadiness(p)
	return c.acknowledge(id, func() *wire.Error {
		if c.ns.policy.MetadataOnly {
			p = withholdReadiness(p)
		}
		if change := readinessChange(c.row.Readiness, p); change != "" {
			c.ns.noteLocked(c.note(wire.EventReadiness, change))
		}
		c.row.Readiness = p
		c.rerankLocked()
		return nil
	})
}

// readinessChange says which states differ, such as "default: failed (catalog)". It names plugins
// and never quotes their output.
func readinessChange(before, after *wire.Readiness) string {
	before = cmp.Or(before, &wire.Readiness{})
	var changes []string
	for _, location := range after.Locations {
		if slices.ContainsFunc(before.Locations, func(old wire.Location) bool { return old.Name == location.Name && old.State == location.State }) {
			continue
		}
		change := string(location.Name) + ": " + string(location.State)
		if i := slices.IndexFunc(location.Plugins, func(p wire.Plugin) bool { return p.State == wire.PluginFailed && !p.Optional }); i >= 0 {
			change += " (" + string(location.Plugins[i].Name) + ")"
		}
		changes = append(changes, change)
	}
	if after.Draining && !before.Draining {
		changes = append(changes, "draining")
	}
	return clip(strings.Join(changes, ", "), maxReasonBytes)
}

// progress counts only from the connection that serves or served the attempt. As with a result,
// anything else gets the same OK.
func (c *conn) progress(id wire.CallID, p *wire.Report) *wire.Error {
	boundReport(p)
	return c.acknowledge(id, func() *wire.Error {
		e := c.ns.findLocked(p.Ref(c.hub.boot))
		if e == nil || e.Admission != p.Admission || e.ServedBy != c.row.Registration || e.reported {
			return nil
		}
		now := c.hub.clock.Now()
		retime(p, e.Started.Time, now)
		e.applyLocked(p)
		if e.quietSince = now; p.Final && !e.State.Live() {
			e.reported = true
			e.settleLocked(p.Stopped)
		} else {
			e.changedLocked()
		}
		if e.keptBytes > 0 {
			e.keepLocked()
		}
		return nil
	})
}

// retime moves a report's times to the hub's clock, and within the attempt's life so far.
func retime(p *wire.Report, started, now time.Time) {
	offset := now.Sub(p.Sent.Time)
	move := func(t *wire.Time) {
		switch *t = t.Shifted(offset); {
		case t.IsZero():
		case t.After(now):
			*t = wire.At(now)
		case t.Before(started):
			*t = wire.At(started)
		}
	}
	move(&p.LastActivity)
	for i := range p.Ledger {
		move(&p.Ledger[i].Started)
		move(&p.Ledger[i].Ended)
	}
	if p.Hold != nil {
		move(&p.Hold.Since)
	}
}

func (e *entry) applyLocked(p *wire.Report) {
	e.Activity, e.Progress, e.Changes = p.Activity, p.Progress, len(p.Ledger)+p.LedgerCut
	// A report can cross a decision on its way, and must not open the hold again.
	if !e.State.Live() || p.Hold != nil && e.decision(p.Hold.Request) != nil {
		e.setHold(nil)
	} else {
		e.setHold(p.Hold)
	}
}

// setHold keeps the hold, the row's account of it and the state in step.
func (e *entry) setHold(hold *wire.Hold) {
	e.Hold, e.Request, e.Asks = hold, "", ""
	if hold == nil && e.Phase == wire.PhaseHeld {
		e.Phase = wire.PhaseWorking
	}
	switch {
	case !e.State.Live():
	case hold != nil:
		e.State, e.Request, e.Asks = wire.StateHeld, hold.Request, wire.Headline(cmp.Or(hold.Title, string(hold.Kind)))
	case e.Phase == wire.PhaseQueued || e.Phase == wire.PhasePlugins:
		e.State = wire.StateWaiting
	default:
		e.State = wire.StateRunning
	}
}
