package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/jonboulle/clockwork"

	"inflight/model/wire"
)

// recordsPerCommit keeps a commit short, so that a crash during a backlog loses little of it.
const recordsPerCommit = 2048

// writer owns the one connection that writes. Only one goroutine uses it at a time.
type writer struct {
	db         *sql.DB
	conn       *sql.Conn
	clock      clockwork.Clock
	prepared   [len(statements)]*sql.Stmt
	namespaces map[wire.Namespace]space // as committed
	run        runState
	marked     bool // run is on disk
	arguments  []any
}

// runState is the row of the meta table.
type runState struct {
	clean   bool           // the hub stopped with everything written
	floor   wire.Admission // no namespace has admitted more than this without a trace
	written int64
}

func openWriter(path string, fresh bool, clock clockwork.Clock) (w *writer, err error) {
	w = &writer{clock: clock, namespaces: map[wire.Namespace]space{}}
	defer func() {
		if err != nil {
			w.close()
			w = nil
		}
	}()
	if w.db, err = connect(path, "_pragma=busy_timeout(100)"); err != nil {
		return w, err
	}
	if w.conn, err = w.db.Conn(context.Background()); err != nil {
		return w, err
	}
	if fresh {
		if err := w.script(schema); err != nil {
			return w, err
		}
	}
	if err := w.script(settings); err != nil {
		return w, err
	}
	for i, text := range statements {
		if w.prepared[i], err = w.conn.PrepareContext(context.Background(), text); err != nil {
			return w, err
		}
	}
	return w, nil
}

func (w *writer) close() (err error) {
	for _, prepared := range w.prepared {
		if prepared != nil {
			prepared.Close()
		}
	}
	if w.conn != nil {
		err = w.conn.Close()
	}
	if w.db != nil {
		err = errors.Join(err, w.db.Close())
	}
	return err
}

func (w *writer) script(text string) error {
	_, err := w.conn.ExecContext(context.Background(), text)
	return err
}

func (w *writer) exec(which statement, arguments ...any) error {
	_, err := w.prepared[which].Exec(arguments...)
	return err
}

func (w *writer) transact(body func() error) error {
	err := w.script("BEGIN IMMEDIATE")
	if err != nil {
		return err
	}
	if err = body(); err == nil {
		err = w.script("COMMIT")
	}
	if err != nil {
		_ = w.script("ROLLBACK") // a full disk has rolled it back already
	}
	return err
}

// drain commits what is queued now, oldest first.
func (w *writer) drain(q *queue) error {
	rest := q.snapshot()
	slices.SortFunc(rest.records, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Admission, b.Admission))
	})
	for !w.marked || len(rest.records)+len(rest.notes)+len(rest.cordons)+len(rest.admitted) > 0 {
		b := rest
		b.records = rest.records[:min(len(rest.records), recordsPerCommit)]
		if err := w.commit(b); err != nil {
			return err
		}
		q.committed(b)
		rest = batch{records: rest.records[len(b.records):]}
	}
	return nil
}

// finish writes the rest of the queue, and only then marks the stop as clean.
func (w *writer) finish(q *queue) error {
	if err := w.script("PRAGMA busy_timeout = 2000"); err != nil {
		return err
	}
	if err := w.drain(q); err != nil {
		return err
	}
	w.run.clean = true
	return w.commit(batch{})
}

func (w *writer) commit(b batch) error {
	known := maps.Clone(w.namespaces)
	err := w.transact(func() error {
		for namespace, admission := range b.admitted {
			if err := w.putNamespace(namespace, admission); err != nil {
				return err
			}
		}
		if err := w.putRecords(b.records); err != nil {
			return err
		}
		if err := w.putNotes(b.notes); err != nil {
			return err
		}
		if err := w.putCordons(b.cordons); err != nil {
			return err
		}
		return w.exec(putMeta, w.run.clean, int64(w.run.floor), w.clock.Now().UnixMilli())
	})
	if err != nil {
		w.namespaces = known
		return err
	}
	w.marked = true
	return nil
}

func (w *writer) putNamespace(namespace wire.Namespace, admission wire.Admission) error {
	var id space
	if err := w.prepared[putNamespace].QueryRow(string(namespace), int64(admission)).Scan(&id); err != nil {
		return err
	}
	if id > maxSpace {
		return fmt.Errorf("the file holds %d namespaces, which is its limit; start a new one", maxSpace)
	}
	w.namespaces[namespace] = id
	return nil
}

// putRecords takes records in key order, so that each block is read and written once.
func (w *writer) putRecords(records []*entry) error {
	var open *block
	for _, e := range records {
		k := w.namespaces[e.Namespace].key(e.Admission)
		if open == nil || open.id != k.block() {
			if err := w.saveBlock(open); err != nil {
				return err
			}
			var err error
			if open, err = w.loadBlock(k.block()); err != nil {
				return err
			}
		}
		if err := w.putRecord(k, &e.Record, open); err != nil {
			return err
		}
	}
	return w.saveBlock(open)
}

func (w *writer) putRecord(k key, record *Record, in *block) error {
	if cost := record.Usage.Cost; math.IsNaN(cost) || math.IsInf(cost, 0) {
		record = new(*record)
		record.Usage.Cost = 0 // JSON cannot hold it, and one bad row must not stall the rest
	}
	in.add(k, &record.Delegation)
	w.arguments = appendRow(append(w.arguments[:0], int64(k)), &record.Delegation)
	if err := w.exec(putRow, w.arguments...); err != nil {
		return err
	}
	if err := putJSON(w, putDetail, &record.Detail, int64(k)); err != nil {
		return err
	}
	if record.Whole == nil {
		return nil
	}
	return putJSON(w, putWhole, record.Whole, int64(k))
}

func (w *writer) putNotes(notes []wire.Note) error {
	for i := range notes {
		note := &notes[i]
		if _, known := w.namespaces[note.Namespace]; !known {
			if err := w.putNamespace(note.Namespace, 0); err != nil {
				return err
			}
		}
		if err := putJSON(w, putNote, note, int64(w.namespaces[note.Namespace]), note.At.UnixMilli()); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) putCordons(cordons map[CordonKey]*wire.Actor) (err error) {
	for key, actor := range cordons {
		arguments := []any{string(key.Namespace), string(key.Agent), string(key.InstanceID)}
		if actor == nil {
			err = w.exec(deleteCordon, arguments...)
		} else {
			err = putJSON(w, putCordon, actor, arguments...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// putJSON runs a statement whose last parameter is value as JSON text.
func putJSON[T any](w *writer, which statement, value *T, arguments ...any) error {
	encoded, err := wire.Marshal(value)
	if err != nil {
		return err
	}
	return w.exec(which, append(arguments, encoded)...)
}
