package sqlite

import (
	"context"
	"log/slog"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

const (
	setFormat1Aside = `
DROP TABLE delegations;
DROP TABLE blocks;
ALTER TABLE meta RENAME TO meta1;
ALTER TABLE namespaces RENAME TO namespaces1;
ALTER TABLE cordons RENAME TO cordons1;`

	finishMigration = `
UPDATE namespaces SET admission = floor, written = meta1.written FROM meta1;
INSERT INTO namespaces SELECT id, name, max(admission, floor), written FROM namespaces1, meta1;
DROP TABLE details;
DROP TABLE meta1;
DROP TABLE namespaces1;
DROP TABLE cordons1;`
)

// migrate turns format 1 into format 2. It runs inside one transaction, so a kill leaves format 1.
// Work that was in flight stays open, for the hub to settle.
func migrate(w *writer, log *slog.Logger) error {
	log.Info("migrating the history from format 1 to format 2, which earlier releases cannot read")
	ctx, began, rows := context.Background(), time.Now(), 0
	if err := w.script(setFormat1Aside + newTables); err != nil {
		return err
	}
	put := func(statement sqlstore.Statement, err error) error {
		if err != nil {
			return err
		}
		return w.run(statement)
	}
	err := each(ctx, w.conn, sqlstore.SQL("SELECT key, detail FROM details ORDER BY key"), func(row sqlstore.Row) error {
		var key sqlstore.Key
		var detail wire.Detail
		if err := row.Scan(&key, sqlstore.JSON(&detail)); err != nil {
			return err
		}
		rows++
		return put(sqlstore.PutRecord(key, new(work.FromDetail(detail))))
	})
	if err != nil {
		return err
	}
	err = each(ctx, w.conn, sqlstore.SQL("SELECT namespace, agent, instance, actor FROM cordons1"), func(row sqlstore.Row) error {
		var namespace wire.Namespace
		var cordon store.Cordon
		if err := row.Scan(&namespace, &cordon.Agent, &cordon.InstanceID, sqlstore.JSON(&cordon.By)); err != nil {
			return err
		}
		return put(sqlstore.PutCordon(namespace, cordon))
	})
	if err != nil {
		return err
	}
	if err := w.script(finishMigration); err != nil {
		return err
	}
	log.Info("the history is converted, and about to be committed", "delegations", rows, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
