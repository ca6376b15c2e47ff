package model

import (
	"errors"
	"maps"
	"slices"
	"time"

	"inflight/internal/query"
)

// Row is a kind of row that can be filtered, sorted and exported.
type Row interface {
	Delegation | Agent | PluginRow | Event
}

// FilterError says what is wrong with a filter, and where.
type FilterError struct {
	Start, End int // the byte offsets of the part at fault
	Column     int // of Start, in characters from 1
	Message    string
}

func (e *FilterError) Error() string { return (*query.Error)(e).Error() }

// Completion offers Text in place of a filter's bytes from Start to its end.
type Completion struct {
	Start int
	Text  string
	Help  string // one line
}

// Filter selects rows. The zero Filter selects them all.
type Filter[R Row] struct {
	source  string
	broken  bool
	matcher *query.Matcher[R]
	always  func(*R) bool
}

// ParseFilter reads a filter on rows of type R. Its error is a [*FilterError], and the filter that
// comes with one matches nothing.
func ParseFilter[R Row](source string) (Filter[R], error) {
	k := kindOf[R]()
	node, err := query.Parse(k.schema, source)
	if err != nil {
		if fault, ok := errors.AsType[*query.Error](err); ok {
			err = (*FilterError)(fault)
		}
		return Filter[R]{source: source, broken: true}, err
	}
	return Filter[R]{source: source, matcher: query.Compile(node, k.reader)}, nil
}

// String returns the filter as it was written.
func (f Filter[R]) String() string { return f.source }

// Match reports whether a row passes when the hub's clock says now.
func (f Filter[R]) Match(row *R, now time.Time) bool { return f.match(row, now.UnixMilli()) }

func (f *Filter[R]) match(row *R, now millis) bool {
	return !f.broken && (f.matcher == nil || f.matcher.Match(row, now) || f.always != nil && f.always(row))
}

// Quote returns text as a filter's value that stands for itself, as in "to:" + Quote(name).
func Quote(text string) string { return query.Quote(text) }

// SortFields returns what rows of type R can be sorted by.
func SortFields[R Row]() (names []string) {
	k := kindOf[R]()
	for _, field := range k.schema {
		if !field.Hidden && field.Stored() {
			names = append(names, string(field.Name))
		}
	}
	return names
}

// Complete returns the ways to finish the last word of a filter on rows of type R: fields, their
// fixed values, and the names and labels in the fleet, which may be nil. It may read every row.
func Complete[R Row](f *Fleet, source string) (found []Completion) {
	k := kindOf[R]()
	if f == nil {
		f = New()
	}
	offers := query.Complete(k.schema, source, func(name query.Name) []string {
		seen, read := map[string]bool{}, k.reader.Text[name]
		for _, row := range k.rows(f).all() {
			if name != query.LabelSet {
				seen[read(row)] = true
				continue
			}
			for key, value := range k.reader.Labels(row) {
				seen[key+"="+value] = true
			}
		}
		return slices.Collect(maps.Keys(seen))
	})
	for _, offer := range offers {
		found = append(found, Completion(offer))
	}
	return found
}

// kind ties a schema to a type of row.
type kind[R any] struct {
	schema query.Schema
	reader query.Reader[R]
	rows   func(*Fleet) *store[R]
	tie    func(*R) sortKey          // sets only the name and the serial
	rank   func(*R, sortKey) sortKey // turns the tie into the default order
}

func kindOf[R Row]() *kind[R] {
	for _, candidate := range []any{&delegationKind, &agentKind, &pluginKind, &eventKind} {
		if k, ok := candidate.(*kind[R]); ok {
			return k
		}
	}
	panic("model: a Row has no kind")
}

// Rows that lack the value sort after both those whose value moves with the clock and those whose is fixed.
const (
	groupMoving int8 = iota
	groupFixed
	groupLacking
)

func (k *kind[R]) keyFor(by Sort) (key func(*R) sortKey, descending bool) {
	field, _ := k.schema.Field(query.Name(by.By))
	if field.Kind == query.Labels {
		field.Name = query.LabelText
	}
	text, quantity := k.reader.Text[field.Name], k.reader.Quantity[field.Name]
	if text == nil && quantity == nil {
		return func(row *R) sortKey { return k.rank(row, k.tie(row)) }, false
	}
	return func(row *R) sortKey {
		key := k.tie(row)
		if quantity != nil {
			key.setQuantity(quantity(row))
		} else if value := text(row); value == "" {
			key.group = groupLacking
		} else if field.Kind == query.Enum {
			key.number = float64(slices.Index(field.Values, value))
		} else {
			key.text = collated(value)
		}
		return key
	}, by.Descending
}

// setQuantity sorts moving and fixed values apart, since they would overtake each other.
func (k *sortKey) setQuantity(q query.Quantity) {
	if !q.Set {
		k.group = groupLacking
		return
	}
	k.number = q.Base
	if q.Rate == 0 {
		k.group = groupFixed
	}
}
