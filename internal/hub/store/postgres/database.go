// Package postgres keeps a hub's store in PostgreSQL, where several hubs can share it: one holds
// it, under a lease, and the others wait to take it.
//
// Each namespace has a row in the owners table, with an epoch and an expiry on the database's clock.
// Taking the store raises the epoch, and every write reads that row FOR SHARE and fails on another
// epoch. So a write either commits before a takeover, and the new hub loads it, or never commits.
//
// No session state, advisory lock or NOTIFY is used, so a pooler in transaction mode can stand between.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/secret"
	"inflight/internal/text"
	"inflight/model/wire"
)

const (
	// DefaultLease is how long a standby waits for a hub that has stopped renewing.
	DefaultLease   = 10 * time.Second
	maxConnections = 12
	connectTimeout = 3 * time.Second
	closeTimeout   = time.Second
)

// Database is a way to a PostgreSQL database. It connects when it is first used.
type Database struct {
	// Lease replaces [DefaultLease] if it is set before [Database.Take].
	Lease time.Duration

	config *pgx.ConnConfig
	pool   *pgxpool.Pool
}

// Open reads a URL, with libpq's environment variables and password file.
func Open(url secret.Key) (*Database, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = maxConnections
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "inflight")
	conn.RuntimeParams["client_encoding"] = "UTF8"
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	return &Database{config: conn, pool: pool}, nil
}

// String names the database and each of its servers, without the password.
func (d *Database) String() string {
	servers := []string{fmt.Sprintf("%s:%d", d.config.Host, d.config.Port)}
	for _, other := range d.config.Fallbacks { // which repeat a server to try it without TLS
		servers = append(servers, fmt.Sprintf("%s:%d", other.Host, other.Port))
	}
	return d.config.Database + " at " + strings.Join(slices.Compact(servers), " or ")
}

// Close does not wait long for connections to a server that has gone silent.
func (d *Database) Close() {
	closed := make(chan struct{})
	go func() {
		d.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// HeldError says which hub holds the store.
type HeldError struct {
	Holder string
	Since  wire.Time
}

func (e *HeldError) Error() string { return text.ActiveHub(e.Holder, e.Since) }

// Take makes one attempt to take the store for the hub called holder, and brings its schema up to
// date. It fails with a [*HeldError] while another hub's lease lasts, with a [*SetupError] for what
// only a person can mend, and otherwise with an error that may pass. An observer may read any of them.
func (d *Database) Take(ctx context.Context, holder string, options store.Options) (*sqlstore.Store, error) {
	length := cmp.Or(d.Lease, DefaultLease)
	ctx, cancel := context.WithTimeout(ctx, max(length, DefaultLease))
	defer cancel()
	var tenure store.Tenure
	var asked time.Time
	err := d.whileUnowned(ctx, func(tx pgx.Tx) (err error) {
		asked = time.Now()
		tenure, err = takeOver(ctx, tx, holder, length)
		return err
	})
	if err != nil {
		return nil, err
	}
	return sqlstore.New(ctx, hold(d, tenure, length, asked, options), options)
}

// The epoch is never below the time in seconds. A database that is restored from a backup would
// otherwise go back to epochs that runtimes have seen the end of, and they would refuse its hub.
func takeOver(ctx context.Context, tx pgx.Tx, holder string, lease time.Duration) (t store.Tenure, err error) {
	const take = `WITH taken AS (
			UPDATE inflight.owners SET holder = $1, since = now(), expires = clock_timestamp() + make_interval(secs => $2),
				epoch = (SELECT greatest(max(epoch) + 1, extract(epoch FROM now())::bigint) FROM inflight.owners)
			RETURNING *
		), forgotten AS (DELETE FROM inflight.lanes)
		SELECT store, epoch, since FROM taken, inflight.meta WHERE namespace = ''`
	var since time.Time
	err = tx.QueryRow(ctx, take, holder, lease.Seconds()).Scan(&t.Store, &t.Epoch, &since)
	t.Holder, t.Since = holder, wire.At(since)
	return t, err
}

// whileUnowned runs body in a transaction that no hub can write beside, with the schema up to date.
func (d *Database) whileUnowned(ctx context.Context, body func(pgx.Tx) error) error {
	if err := d.checkFree(ctx); err != nil {
		return d.explain(err)
	}
	return d.explain(pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, evict); err != nil {
			return err
		}
		if err := lookAtOwner(ctx, tx, " FOR UPDATE"); err != nil {
			return err
		}
		var version int
		if err := tx.QueryRow(ctx, "SELECT version FROM inflight.meta").Scan(&version); err != nil {
			return err
		}
		for ; version < len(migrations); version++ {
			if _, err := tx.Exec(ctx, migrations[version]+"\nUPDATE inflight.meta SET version = version + 1"); err != nil {
				return err
			}
		}
		return body(tx)
	}))
}

// evict ends the writes of a hub whose lease is over. One that froze in mid-write would hold its locks
// for ever: no timeout of the server's covers a batch that has only partly arrived. A write locks rows
// of owners alone; another hub's takeover, or an import, locks meta too and is left to finish.
const evict = `
SET LOCAL lock_timeout = '1s';
SET LOCAL idle_in_transaction_session_timeout = '10s';
SELECT pg_terminate_backend(pid) FROM pg_stat_activity, inflight.owners
WHERE namespace = '' AND expires <= clock_timestamp() AND xact_start < now() AND usename = current_user AND datname = current_database()
	AND pid IN (SELECT pid FROM pg_locks WHERE mode <> 'AccessShareLock' GROUP BY pid
		HAVING bool_or(relation = 'inflight.owners'::regclass) AND NOT bool_or(relation = 'inflight.meta'::regclass))`

// checkFree is all that a standby does, again and again, so it only reads, once the schema is there.
func (d *Database) checkFree(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.config.ConnectTimeout+time.Second)
	defer cancel()
	var readOnly, created bool
	var encoding string
	const look = "SELECT current_setting('transaction_read_only')::bool, to_regclass('inflight.meta') IS NOT NULL, current_setting('server_encoding')"
	if err := d.pool.QueryRow(ctx, look).Scan(&readOnly, &created, &encoding); err != nil {
		d.pool.Reset() // its other connections are likely dead too
		return err
	}
	if readOnly {
		d.pool.Reset() // the next connection may reach the primary
		return errReadOnly
	}
	if encoding != "UTF8" && encoding != "SQL_ASCII" { // a prompt that it could not hold would fail every commit
		return &SetupError{"the database's encoding is " + encoding + ", which cannot hold every prompt",
			"use one that was created with: ENCODING 'UTF8' TEMPLATE template0"}
	}
	if !created {
		_, err := d.pool.Exec(ctx, bootstrap)
		return err
	}
	return lookAtOwner(ctx, d.pool, "")
}

type rowQuerier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// lookAtOwner fails unless the store is free, and of a version that this build knows.
func lookAtOwner(ctx context.Context, db rowQuerier, locking string) error {
	const owner = "SELECT version, holder, since, expires > clock_timestamp() FROM inflight.meta, inflight.owners WHERE namespace = ''"
	var version int
	var holder string
	var since time.Time
	var held bool
	switch err := db.QueryRow(ctx, owner+locking).Scan(&version, &holder, &since, &held); {
	case errors.Is(err, pgx.ErrNoRows):
		return errNotOurs
	case err != nil:
		return err
	case version > len(migrations):
		return &SetupError{fmt.Sprintf("the database's schema is version %d, and this inflight knows only up to %d", version, len(migrations)),
			"upgrade inflight on this host"}
	case held:
		return &HeldError{holder, wire.At(since)}
	}
	return nil
}
