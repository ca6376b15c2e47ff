package sqlite

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"inflight/internal/query"
	"inflight/model/wire"
)

// textColumn is a text field of the filter language, as the delegations table holds it.
type textColumn struct {
	field query.Name
	value func(*wire.Delegation) string
	grams bool // blocks know its fragments as well as its whole values
}

// textColumns is in the order of the table.
var textColumns = [...]textColumn{
	{query.State, func(d *wire.Delegation) string { return string(d.State) }, true},
	{query.From, func(d *wire.Delegation) string { return string(d.From.In(d.Namespace)) }, true},
	{query.To, func(d *wire.Delegation) string { return string(d.To.In(d.Namespace)) }, true},
	{query.ID, func(d *wire.Delegation) string { return string(d.ID) }, true},
	{query.Prompt, func(d *wire.Delegation) string { return d.Summary }, true},
	{query.Result, func(d *wire.Delegation) string { return d.Conclusion }, true},
	{query.Activity, doing, true},
	{query.Instance, func(d *wire.Delegation) string { return string(d.ToInstance) }, false},
	{query.ErrorText, func(d *wire.Delegation) string { return string(d.ErrorKind) }, false},
	{query.Stop, func(d *wire.Delegation) string { return string(d.Stop) }, false},
	{query.By, func(d *wire.Delegation) string { return string(d.CancelledBy.By.In(d.Namespace)) }, false},
	{query.Profile, func(d *wire.Delegation) string { return string(d.Profile) }, false},
	{query.Location, func(d *wire.Delegation) string { return string(d.Location) }, false},
	{query.Parent, func(d *wire.Delegation) string { return string(d.Parent.ID) }, false},
	{query.RetryOf, func(d *wire.Delegation) string { return string(d.RetryOf.ID) }, false},
	{query.Fingerprint, func(d *wire.Delegation) string { return string(d.Fingerprint) }, false},
	{query.FromID, func(d *wire.Delegation) string { return string(d.From) }, false},
	{query.ToID, func(d *wire.Delegation) string { return string(d.To) }, false},
}

func textColumnOf(field query.Name) (textColumn, bool) {
	for _, column := range textColumns {
		if column.field == field {
			return column, true
		}
	}
	return textColumn{}, false
}

// doing is a row's activity, unless that is its result, which is not stored twice.
func doing(d *wire.Delegation) string {
	if d.Conclusion != "" {
		return ""
	}
	return cmp.Or(d.Asks, d.WaitingOn, d.Tool, d.Said)
}

// appendRow appends the columns that follow key.
func appendRow(row []any, d *wire.Delegation) []any {
	ended, deadline, lastActivity := millis(d.Ended), any(nil), any(nil)
	if d.State.Live() {
		ended, deadline, lastActivity = nil, millis(d.Deadline), millis(d.LastActivity)
	}
	row = append(row, settled(d), millis(d.Started), ended, deadline, lastActivity,
		int64(d.Changes), float64(d.Usage.Tokens), d.Usage.Cost, d.Usage.Currency, labelsColumn(d.Target.Labels))
	for _, column := range &textColumns {
		value := searchable(column.value(d))
		if column.field != query.ToID { // which names the agent in its statistics
			value = query.Fold(value)
		}
		row = append(row, value)
	}
	return row
}

func millis(t wire.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMilli()
}

func labelsColumn(labels wire.Labels) any {
	if len(labels) == 0 {
		return nil
	}
	clean := make(map[string]string, len(labels))
	for key, value := range labels {
		clean[searchable(key)] = query.Fold(searchable(value))
	}
	encoded, _ := wire.Marshal(clean) // a map of valid strings always encodes
	return string(encoded)
}

// searchable returns s as it reads back from JSON, and without NUL, at which LIKE would stop.
func searchable(s string) string {
	if strings.IndexByte(s, 0) < 0 && utf8.ValidString(s) {
		return s
	}
	return strings.Map(func(r rune) rune { return max(r, 1) }, s)
}
