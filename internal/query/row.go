package query

import (
	"cmp"
	"maps"

	"inflight/model/wire"
)

// Row reads the fields of [Delegations] from the row that a hub sends and stores. The live filter
// and history both use it, so that they cannot disagree.
var Row = Reader[wire.Delegation]{
	Labels: func(d *wire.Delegation) map[string]string { return d.Target.Labels },
	Text: map[Name]func(*wire.Delegation) string{
		ID:          func(d *wire.Delegation) string { return string(d.ID) },
		State:       func(d *wire.Delegation) string { return string(d.State) },
		From:        func(d *wire.Delegation) string { return string(d.From.In(d.Namespace)) },
		To:          func(d *wire.Delegation) string { return string(d.To.In(d.Namespace)) },
		FromID:      func(d *wire.Delegation) string { return string(d.From) },
		ToID:        func(d *wire.Delegation) string { return string(d.To) },
		Instance:    func(d *wire.Delegation) string { return string(d.ToInstance) },
		LabelText:   func(d *wire.Delegation) string { return d.Target.Labels.String() },
		Prompt:      func(d *wire.Delegation) string { return d.Summary },
		Activity:    Doing,
		Result:      func(d *wire.Delegation) string { return d.Conclusion },
		ErrorText:   func(d *wire.Delegation) string { return string(d.ErrorKind) },
		Stop:        func(d *wire.Delegation) string { return string(d.Stop) },
		By:          func(d *wire.Delegation) string { return string(d.CancelledBy.By.In(d.Namespace)) },
		Profile:     func(d *wire.Delegation) string { return string(d.Profile) },
		Location:    func(d *wire.Delegation) string { return string(d.Location) },
		Parent:      func(d *wire.Delegation) string { return string(d.Parent.ID) },
		RetryOf:     func(d *wire.Delegation) string { return string(d.RetryOf.ID) },
		Fingerprint: func(d *wire.Delegation) string { return string(d.Fingerprint) },
		Queued:      func(d *wire.Delegation) string { return YesIf(d.Queued && d.State.Live()) },
		Detached:    func(d *wire.Delegation) string { return YesIf(d.Detached) },
		OverBudget:  func(d *wire.Delegation) string { return YesIf(d.OverBudget) },
		// These describe the present, which only the model knows.
		Attention:  func(*wire.Delegation) string { return "" },
		Unverified: func(*wire.Delegation) string { return "" },
	},
	Quantity: map[Name]func(*wire.Delegation) Quantity{
		Age:  func(d *wire.Delegation) Quantity { return Since(d.Started, true) },
		Idle: func(d *wire.Delegation) Quantity { return Since(d.LastActivity, d.State.Live()) },
		Left: func(d *wire.Delegation) Quantity {
			return Quantity{Base: float64(d.Deadline.UnixMilli()), Rate: -1, Set: d.State.Live() && !d.Deadline.IsZero()}
		},
		Took: func(d *wire.Delegation) Quantity {
			if d.State.Live() {
				return Since(RunStart(d), true)
			}
			return FixedIf(!d.Started.IsZero() && !d.Ended.IsZero(), d.Ended.UnixMilli()-RunStart(d).UnixMilli())
		},
		Admission: func(d *wire.Delegation) Quantity { return Fixed(d.Admission) },
		Priority:  func(d *wire.Delegation) Quantity { return Fixed(d.Priority) },
		Changes:   func(d *wire.Delegation) Quantity { return Fixed(d.Changes) },
		Calls:     func(d *wire.Delegation) Quantity { return Fixed(d.ToolCalls) },
		Tokens:    func(d *wire.Delegation) Quantity { return Fixed(d.Usage.Tokens) },
		Cost:      func(d *wire.Delegation) Quantity { return Fixed(d.Usage.Cost) },
	},
}

// Doing returns what a delegation is doing, or how it ended.
func Doing(d *wire.Delegation) string {
	return cmp.Or(d.Conclusion, d.Asks, d.WaitingOn, d.Tool, d.Said)
}

// RunStart returns when a delegation left the queue, or else when it was admitted.
func RunStart(d *wire.Delegation) wire.Time { return cmp.Or(d.Assigned, d.Started) }

// YesIf is the text of a field that is either set or empty.
func YesIf(condition bool) string {
	if condition {
		return "yes"
	}
	return ""
}

// Fixed returns a quantity that the clock does not move.
func Fixed[N ~int | ~int32 | ~int64 | ~uint32 | ~uint64 | ~float64](n N) Quantity {
	return Quantity{Base: float64(n), Set: true}
}

// FixedIf is [Fixed] for a number that may be unknown.
func FixedIf[N int64 | float64](known bool, n N) Quantity {
	return Quantity{Base: float64(n), Set: known}
}

// Since returns the time that has passed since t, if t is set and it applies.
func Since(t wire.Time, applies bool) Quantity {
	return Quantity{Base: -float64(t.UnixMilli()), Rate: 1, Set: applies && !t.IsZero()}
}

// Extend returns a reader of rows that hold a Part: it reads that part with inner, and adds or
// replaces the text fields in own.
func Extend[R, Part any](inner Reader[Part], part func(*R) *Part, own map[Name]func(*R) string) Reader[R] {
	outer := Reader[R]{
		Labels:   func(row *R) map[string]string { return inner.Labels(part(row)) },
		Text:     map[Name]func(*R) string{},
		Quantity: map[Name]func(*R) Quantity{},
	}
	for name, read := range inner.Text {
		outer.Text[name] = func(row *R) string { return read(part(row)) }
	}
	for name, read := range inner.Quantity {
		outer.Quantity[name] = func(row *R) Quantity { return read(part(row)) }
	}
	maps.Copy(outer.Text, own)
	return outer
}
