package ui

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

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
	if p.since, err = parseMoment(from, now); err != nil {
		return periods[0], err
	}
	p.label = "since " + dateTime(p.since)
	if strings.TrimSpace(to) == "" {
		return p, nil
	}
	if p.until, err = parseMoment(to, now); err != nil {
		return periods[0], err
	}
	if _, clock := parseClock(to); clock { // the first such time after the start
		p.until = onDayOf(p.since, p.until)
		if !p.until.After(p.since) {
			p.until = p.until.AddDate(0, 0, 1)
		}
	}
	if !p.until.After(p.since) {
		return periods[0], fmt.Errorf("the range ends at %s, before it starts; write the earlier time first", dateTime(p.until))
	}
	p.label = dateTime(p.since) + " to " + dateTime(p.until)
	return p, nil
}

// parseMoment reads a time ago, the latest such time of day, or a date, in the local zone.
func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if clock, ok := parseClock(text); ok {
		moment := onDayOf(now, clock)
		if moment.After(now) {
			moment = moment.AddDate(0, 0, -1)
		}
		return moment, nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write 02:30, 3h or 2027-03-04 02:30", text)
}

func parseClock(text string) (time.Time, bool) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return clock, true
		}
	}
	return time.Time{}, false
}

func onDayOf(date, clock time.Time) time.Time {
	year, month, dayOfMonth := date.Local().Date()
	return time.Date(year, month, dayOfMonth, clock.Hour(), clock.Minute(), clock.Second(), 0, time.Local)
}
