package postgres

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
	"inflight/model/wire"
)

// lane numbers its writes, for inflight.begin_write.
type lane struct {
	sync.Mutex
	sent, acknowledged int64
}

func (h *holding) lane(name sqlstore.Lane) *lane {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lanes[name] == nil {
		h.lanes[name] = new(lane)
	}
	return h.lanes[name]
}

// qualify puts our schema in the place of main, which is what SQLite calls a file's.
func qualify(text string) string { return strings.ReplaceAll(text, "main.", "inflight.") }

// Write sends the same numbered transaction until it learns that it has committed. If that takes a
// whole lease, the outcome is unknown. A commit of a namespace's work then gives the store up, since
// only loading it afresh can tell what happened. A write of transcripts, notices or upkeep just
// fails: it does no harm if it is applied after all.
func (h *holding) Write(ctx context.Context, name sqlstore.Lane, statements []sqlstore.Statement) error {
	l := h.lane(name)
	l.Lock()
	defer l.Unlock()
	l.sent++
	ctx, cancel := context.WithTimeout(ctx, h.length)
	defer cancel()
	defer context.AfterFunc(h.held, cancel)()
	var failure error
	for attempt := 0; h.Held(); attempt++ {
		err := h.send(ctx, name, l, statements)
		switch code := codeOf(err); {
		case code == codeWritten:
			// An earlier try committed, but its wait for a synchronous replica may have been cut short.
			// An empty write waits for the replica to have all that came before it.
			l.sent++
			statements = nil
		case err == nil:
			l.acknowledged = l.sent
			h.report(nil)
			if !h.Held() {
				return store.ErrLost
			}
			return nil
		case code == codeFenced:
			h.lose(errFenced)
		case code == codeRewound:
			h.lose(errRewound)
		case ctx.Err() != nil && name.Namespace == "" && h.Held():
			return h.explain(cmp.Or(failure, err))
		case ctx.Err() != nil:
			h.lose(h.explain(cmp.Or(failure, err)))
		case attempt > 0: // the first failure is usually a connection that died while it was idle
			failure = err
			h.report(err)
			h.pause(retryPause)
		}
	}
	return store.ErrLost
}

// send takes one round trip. The server runs a batch as one transaction.
func (h *holding) send(ctx context.Context, name sqlstore.Lane, l *lane, statements []sqlstore.Statement) error {
	batch := &pgx.Batch{QueuedQueries: make([]*pgx.QueuedQuery, 0, 1+len(statements))}
	batch.Queue("SELECT inflight.begin_write($1, $2, $3, $4, $5)", string(name.Namespace), int64(h.tenure.Epoch), name.Job, l.sent, l.acknowledged)
	for _, s := range statements {
		batch.Queue(qualify(s.SQL), s.Args...)
	}
	err := h.pool.SendBatch(ctx, batch).Close()
	if err != nil && isOutage(err) {
		h.pool.Reset() // its other connections are likely dead too
	}
	return err
}

func (h *holding) Index(n int) []sqlstore.Statement {
	// The search index covers only this stage, so the update alone fills it.
	const index = `UPDATE inflight.delegations SET stage = 2
		WHERE key = ANY (ARRAY(SELECT key FROM inflight.delegations WHERE stage = 1 ORDER BY key LIMIT $1 FOR UPDATE SKIP LOCKED))`
	return []sqlstore.Statement{sqlstore.SQL(index, int64(n))}
}

func (h *holding) Delete(keys []sqlstore.Key) (statements []sqlstore.Statement) {
	numbers := make([]int64, len(keys))
	for i, key := range keys {
		numbers[i] = int64(key)
	}
	for _, table := range []string{"delegations", "wholes", "chunks"} {
		statements = append(statements, sqlstore.SQL("DELETE FROM inflight."+table+" WHERE key = ANY ($1)", numbers))
	}
	return statements
}

// Size adds up the rows, since a table's files do not shrink when rows are deleted.
func (h *holding) Size(ctx context.Context) (bytes int64, again time.Duration, err error) {
	const sum = `SELECT (coalesce((SELECT sum(256 + octet_length(words) + octet_length(record)) FROM main.delegations), 0)
		+ coalesce((SELECT sum(octet_length(whole)) FROM main.wholes), 0) + coalesce((SELECT sum(octet_length(data)) FROM main.chunks), 0)
		+ coalesce((SELECT sum(` + sqlstore.NoteBytes + `) FROM main.notes), 0))::bigint`
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	began := time.Now()
	err = h.Read(ctx, sqlstore.SQL(sum), func(row sqlstore.Row) error { return row.Scan(&bytes) })
	return bytes, max(time.Minute, 100*time.Since(began)), err
}

// Shrink leaves it to autovacuum.
func (h *holding) Shrink(context.Context) (bool, error) { return false, nil }

// Skipped is 0, since a hub on PostgreSQL admits nothing that it has not recorded.
func (h *holding) Skipped() wire.Admission { return 0 }
