package export

import (
	"fmt"
	"strconv"
	"time"

	"inflight/internal/text"
	"inflight/model/wire"
)

// cell is one value, for a program and for a person. Both are empty when it is not known.
type cell struct{ exact, shown string }

// column is in CSV files if it has a name, and in tables if it has a heading.
type column[R any] struct {
	name, heading string
	cell          func(row *R, now time.Time) cell
	// Its cells are always numbers, so a minus sign needs no guard against being read as a formula.
	signed bool
}

func plain[R any, S ~string](name, heading string, read func(*R) S) column[R] {
	return timeless(name, heading, func(row *R) cell { return same(string(read(row))) })
}

func timeless[R any](name, heading string, read func(*R) cell) column[R] {
	return timed(name, heading, func(row *R, _ time.Time) cell { return read(row) })
}

func timed[R any](name, heading string, read func(*R, time.Time) cell) column[R] {
	return column[R]{name: name, heading: heading, cell: read}
}

func same(s string) cell { return cell{s, s} }

func number[N ~int | ~uint32 | ~uint64](n N) cell { return same(fmt.Sprint(n)) }

func flag(set bool) cell { return same(strconv.FormatBool(set)) }

func when(known bool, c cell) cell {
	if known {
		return c
	}
	return cell{}
}

func moment(t wire.Time) cell {
	return when(!t.IsZero(), cell{t.UTC().Format(time.RFC3339Nano), t.UTC().Format(time.RFC3339)})
}

func age(t wire.Time, now time.Time) cell {
	return when(!t.IsZero(), cell{moment(t).exact, text.Span(now.Sub(t.Time))})
}

func millis(ms int64) cell {
	return cell{strconv.FormatInt(ms, 10), text.Latency(time.Duration(ms) * time.Millisecond)}
}

func share(part, whole float64) cell {
	return when(whole > 0, cell{strconv.FormatFloat(part/whole, 'f', 4, 64), text.Percent(part / whole)})
}

func cost(u wire.Usage) cell {
	return when(u.Cost != 0, cell{strconv.FormatFloat(u.Cost, 'f', -1, 64), text.Cost(u)})
}

func reference(ref wire.Ref) cell { return when(ref != wire.Ref{}, same(ref.Label())) }

func agent(id wire.AgentID, ns wire.Namespace) cell { return cell{string(id), string(id.In(ns))} }
