package query

import (
	"fmt"
	"strings"
	"time"
)

// ParseMoment reads a time as people type it, in the local zone: an age, a date, or a time of day,
// which means the last time that the clock showed it.
func ParseMoment(typed string, now time.Time) (time.Time, error) {
	typed = strings.TrimSpace(typed)
	if age, ok := ParseDuration(typed); ok && age >= 0 {
		return now.Add(-age), nil
	}
	if moment, ok := OnDay(now, typed); ok {
		if moment.After(now) {
			moment = moment.AddDate(0, 0, -1)
		}
		return moment, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if moment, err := time.ParseInLocation(layout, typed, time.Local); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write 02:30, 3h or 2027-03-04 02:30", typed)
}

// OnDay reads a time of day as one on the same local date as day.
func OnDay(day time.Time, typed string) (time.Time, bool) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, strings.TrimSpace(typed)); err == nil {
			year, month, date := day.Local().Date()
			return time.Date(year, month, date, clock.Hour(), clock.Minute(), clock.Second(), 0, time.Local), true
		}
	}
	return time.Time{}, false
}
