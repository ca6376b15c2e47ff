package ui

import (
	"fmt"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/query"
	"inflight/model/wire"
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

func (a *app) pickRange() tea.Cmd {
	page := a.history()
	p := &picker{title: "Time range"}
	for _, offered := range periods {
		p.add(offered.label, "", offered == page.period, func(*app) tea.Cmd {
			page.period = offered
			page.restart()
			return nil
		})
	}
	p.add("from … to …", "", !page.period.since.IsZero(), func(a *app) tea.Cmd {
		before := page.period
		return a.startInput(&inputLine{label: "range ", apply: func(text string) (err error) {
			if page.period = before; text != "" {
				page.period, err = parsePeriod(text, a.session.now())
			}
			page.restart()
			return err
		}}, "02:30..03:30, 3h..2h, or 2027-03-04 02:30..")
	})
	return a.open(p)
}

// parsePeriod reads "FROM..TO". TO may be left out.
func parsePeriod(text string, now time.Time) (p period, err error) {
	from, to, _ := strings.Cut(text, "..")
	if p.since, err = query.ParseMoment(from, now); err != nil {
		return periods[0], err
	}
	p.label = "since " + dateTime(p.since)
	if strings.TrimSpace(to) == "" {
		return p, nil
	}
	if p.until, err = query.ParseMoment(to, now); err != nil {
		return periods[0], err
	}
	if sameDay, clock := query.OnDay(p.since, to); clock { // the first such time after the start
		if p.until = sameDay; !p.until.After(p.since) {
			p.until = p.until.AddDate(0, 0, 1)
		}
	}
	if !p.until.After(p.since) {
		return periods[0], fmt.Errorf("the range ends at %s, before it starts; write the earlier time first", dateTime(p.until))
	}
	p.label = dateTime(p.since) + " to " + dateTime(p.until)
	return p, nil
}
