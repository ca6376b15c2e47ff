package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"inflight/internal/hub/store/sqlstore"
)

// copied is every table that both back ends have, with all of its columns.
var copied = []struct{ table, columns string }{
	{"namespaces", "id, name, admission, written"},
	{"delegations", "key, stage, state, worker, started, duration, changes, tokens, cost, currency, ended, words, record"},
	{"wholes", "key, whole"},
	{"notes", "id, namespace, at, note, boot, seq"},
	{"cordons", "namespace, subject, actor"},
	{"chunks", "key, first, last, boot, data"},
	{"notices", "key, body"},
}

const (
	copiedRows  = 4096
	copiedBytes = 16 << 20
)

// Copied says how many rows of a table arrived.
type Copied struct {
	Table string
	Rows  int
}

// CopyFrom copies a whole store into a database that no hub holds and that has no history yet. It
// reads every row back, and commits only if they are all as they were.
func (d *Database) CopyFrom(ctx context.Context, source sqlstore.Backend) (tables []Copied, err error) {
	var copyErr error // kept apart, since whileUnowned would word a fault of the file as PostgreSQL's
	err = d.whileUnowned(ctx, func(tx pgx.Tx) error {
		var used bool
		if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM inflight.namespaces WHERE id > 0)").Scan(&used); err != nil {
			return err
		} else if used {
			return &SetupError{"the database has a history already", "copy into an empty one, or discard that history with: DROP SCHEMA inflight CASCADE"}
		}
		if _, err := tx.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = '5min'; DELETE FROM inflight.namespaces; DELETE FROM inflight.notices"); err != nil {
			return err
		}
		for _, c := range copied {
			t := tableCopy{tx: tx, table: c.table, columns: strings.Split(c.columns, ", ")}
			copyErr = t.run(ctx, source)
			if copyErr != nil {
				return copyErr
			}
			tables = append(tables, Copied{c.table, t.sent.rows})
		}
		_, err := tx.Exec(ctx, `SELECT setval(pg_get_serial_sequence('inflight.notes', 'id'), max(id)) FROM inflight.notes;
			ANALYZE inflight.delegations, inflight.notes`)
		return err
	})
	if copyErr != nil && codeOf(copyErr) == "" {
		return nil, copyErr
	}
	return tables, err
}

// digest is a checksum of rows that does not depend on their order.
type digest struct {
	rows int
	sum  [sha256.Size / 8]uint64
}

// add returns about how many bytes the row has.
func (d *digest) add(row []any) int {
	spelt := fmt.Appendf(nil, "%#v", row)
	hash := sha256.Sum256(spelt)
	for i := range d.sum {
		d.sum[i] += binary.LittleEndian.Uint64(hash[8*i:])
	}
	d.rows++
	return len(spelt)
}

type tableCopy struct {
	tx      pgx.Tx
	table   string
	columns []string
	sent    digest
	waiting [][]any
	bytes   int
}

func (t *tableCopy) run(ctx context.Context, source sqlstore.Backend) error {
	all := "SELECT " + strings.Join(t.columns, ", ") + " FROM main." + t.table
	err := source.Read(ctx, sqlstore.SQL(all), func(row sqlstore.Row) error {
		values, err := t.scan(row)
		if err != nil {
			return err
		}
		t.waiting = append(t.waiting, values)
		t.bytes += t.sent.add(values)
		if len(t.waiting) < copiedRows && t.bytes < copiedBytes {
			return nil
		}
		return t.flush(ctx)
	})
	if err == nil {
		err = t.flush(ctx)
	}
	if err != nil {
		return fmt.Errorf("copying %s: %w", t.table, err)
	}
	return t.check(ctx, qualify(all))
}

func (t *tableCopy) scan(row sqlstore.Row) ([]any, error) {
	values, into := make([]any, len(t.columns)), make([]any, len(t.columns))
	for i := range values {
		into[i] = &values[i]
	}
	err := row.Scan(into...)
	for i, value := range values {
		if data, ok := value.([]byte); ok && len(data) == 0 { // either driver may give nil, which would be NULL
			values[i] = []byte{}
		}
	}
	return values, err
}

func (t *tableCopy) flush(ctx context.Context) error {
	_, err := t.tx.CopyFrom(ctx, pgx.Identifier{"inflight", t.table}, t.columns, pgx.CopyFromRows(t.waiting))
	t.waiting, t.bytes = nil, 0
	return err
}

func (t *tableCopy) check(ctx context.Context, all string) error {
	rows, err := t.tx.Query(ctx, all)
	if err != nil {
		return err
	}
	defer rows.Close()
	var arrived digest
	for rows.Next() {
		values, err := t.scan(rows)
		if err != nil {
			return err
		}
		arrived.add(values)
	}
	if rows.Err() == nil && arrived != t.sent {
		return fmt.Errorf("%s did not arrive whole (%d rows were sent, and %d read back with another checksum), so nothing was copied", t.table, t.sent.rows, arrived.rows)
	}
	return rows.Err()
}
