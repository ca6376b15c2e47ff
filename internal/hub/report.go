package hub

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"inflight/internal/hub/work"
	"inflight/model/wire"
)

func (c *conn) readiness(id wire.CallID, p *wire.Readiness) *wire.Error {
	boundReadiness(p)
	return c.acknowledge(id, func() *wire.Error {
		if c.ns.policy.MetadataOnly {
			p = work.WithholdReadiness(p)
		}
		if change := readinessChange(c.row.Readiness, p); change != "" {
			c.ns.noteLocked(c.note(wire.EventReadiness, change))
		}
		c.row.Readiness = p
		c.rowChangedLocked()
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

func (c *conn) progress(id wire.CallID, p *wire.Report) *wire.Error {
	boundReport(p)
	refusal := c.command(func(m *work.Machine, now time.Time) *wire.Error {
		record := m.ServedBy(c.peer, p.Attempt)
		if record == nil {
			m.Report(now, c.peer, id, p)
			return nil
		}
		before := record.Activity
		m.Report(now, c.peer, id, p)
		c.ns.counters.Spent(&before, &record.Activity)
		return nil
	})
	if refusal != nil || p.Final { // the machine answers a final report, once it is committed
		return refusal
	}
	return replyAtOnce(c, id, wire.OK{OK: true})
}
