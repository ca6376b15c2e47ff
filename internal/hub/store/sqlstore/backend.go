// Package sqlstore is the [store.Store] that both databases share: the statements, the search and
// the retention. A [Backend] adds the connections, the schema and the fence.
//
// A commit only writes rows. The indexes for searching are filled afterwards, in the background,
// so that routing does not wait for them; until then a search reads those rows one by one.
package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

// Backend is one database. Statements name their tables as main.NAME and their arguments as $1,
// $2 and so on, and hold no value that a peer chose.
type Backend interface {
	store.Status

	// Write runs statements as one durable, fenced transaction, with the errors of [store.Work.Commit].
	Write(ctx context.Context, lane Lane, statements []Statement) error
	// Read calls visit for each row of a query, until it returns an error.
	Read(ctx context.Context, query Statement, visit func(Row) error) error
	// Plan decides how to find the rows that meet a condition.
	Plan(ctx context.Context, condition Condition) (Plan, error)
	// Index returns the statements that take up to n rows from [Settled] to [Indexed].
	Index(n int) []Statement
	// Delete returns the statements that remove delegations, with their whole texts and transcripts.
	Delete(keys []Key) []Statement
	// Size returns the bytes that count towards retention, and how long to wait before asking again.
	Size(ctx context.Context) (bytes int64, again time.Duration, err error)
	// Shrink gives some free space back to the disk, and reports whether there is more to give.
	Shrink(ctx context.Context) (more bool, err error)
	// Skipped returns how far admissions have yet to be raised, past any that a dead hub gave unrecorded.
	Skipped() wire.Admission
	// Close is as in [store.Store].
	Close() error
}

// Lane is a series of writes that follow each other. Different lanes may write at once.
type Lane struct {
	Job       string
	Namespace wire.Namespace // whose owner may write; empty for what belongs to the whole hub
}

// Statement is SQL and its arguments.
type Statement struct {
	SQL  string
	Args []any
}

// SQL returns a statement.
func SQL(text string, args ...any) Statement { return Statement{text, args} }

// Bind adds an argument, and returns its placeholder.
func (s *Statement) Bind(arg any) string {
	s.Args = append(s.Args, arg)
	return fmt.Sprintf("$%d", len(s.Args))
}

// Row is one row of a result.
type Row interface{ Scan(into ...any) error }

// errEnough is how a visitor of rows says that it wants no more.
var errEnough = errors.New("enough rows")

// JSON returns a destination for a column of JSON. NULL leaves the value as it is.
func JSON[T any](into *T) JSONColumn[T] { return JSONColumn[T]{into} }

// JSONColumn is what [JSON] returns.
type JSONColumn[T any] struct{ into *T }

// Scan implements sql.Scanner.
func (c JSONColumn[T]) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		return decode([]byte(value), c.into)
	}
	return fmt.Errorf("a column of JSON holds a %T", value)
}

func decode[T any](encoded []byte, into *T) error {
	if err := wire.Unmarshal(encoded, into); err != nil {
		return fmt.Errorf("a record is corrupt: %w", err)
	}
	return nil
}

func encode[T any](value T) (string, error) {
	encoded, err := wire.Marshal(value)
	return string(encoded), err
}
