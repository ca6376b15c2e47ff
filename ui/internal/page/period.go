package page

import (
	"fmt"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/query"
	"inflight/model/wire"
	"inflight/ui/internal/dialog"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// period is a time range of history: the last while, or from one time to another.
type period struct {
	label        string
	last         time.Duration
	since, until time.Time
}

const day = 24 * time.Hour

var periods = []period{
	{label: "all time"},
	{label: "the last 15 minutes", last: 15 * time.Minute},
	{label: "the last hour", last: time.Hour},
	{label: "the last 6 hours", last: 6 * time.Hour},
	{label: "the last 24 hours", last: day},
	{label: "the last 7 days", last: 7 * day},
	{label: "the last 30 days", last: 30 * day},
}

func (p period) bounds(now time.Time) (since, until wire.Time) {
	if p.last > 0 {
		return wire.At(now.Add(-p.last)), wire.Time{}
	}
	return wire.At(p.since), wire.At(p.until)
}

// PickRange offers History's time ranges.
func PickRange(host session.Host) tea.Cmd {
	page := historyOf(host)
	p := &dialog.Picker{Title: "Time range"}
	for _, offered := range periods {
		p.Add(offered.label, "", offered == page.period, func(session.Host) tea.Cmd {
			page.period = offered
			page.restart()
			return nil
		})
	}
	p.Add("from … to …", "", !page.period.since.IsZero(), func(host session.Host) tea.Cmd {
		before := page.period
		return host.ReadLine("range ", "02:30..03:30, 3h..2h, or 2027-03-04 02:30..", func(text string) (err error) {
			page.period = before
			if text != "" {
				page.period, err = parsePeriod(text, host.Session().Now())
			}
			page.restart()
			return err
		})
	})
	return host.Open(p)
}

// parsePeriod reads "FROM..TO". TO may be left out.
func parsePeriod(text string, now time.Time) (p period, err error) {
	from, to, _ := strings.Cut(text, "..")
	if p.since, err = query.ParseMoment(from, now); err != nil {
		return periods[0], err
	}
	p.label = "since " + widget.DateTime(p.since)
	if strings.TrimSpace(to) == "" {
		return p, nil
	}
	if p.until, err = query.ParseMoment(to, now); err != nil {
		return periods[0], err
	}
	if sameDay, clock := query.OnDay(p.since, to); clock { // the first such time after the start
		p.until = sameDay
		if !p.until.After(p.since) {
			p.until = p.until.AddDate(0, 0, 1)
		}
	}
	if !p.until.After(p.since) {
		return periods[0], fmt.Errorf("the range ends at %s, before it starts; write the earlier time first", widget.DateTime(p.until))
	}
	p.label = widget.DateTime(p.since) + " to " + widget.DateTime(p.until)
	return p, nil
}
