package local

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver that copies a history
)

// StartOnCopy starts a fleet on a private copy of the history that its plan names. A reader of a
// fleet that has quit thus changes nothing, and never keeps the next fleet from opening the file.
func StartOnCopy(ctx context.Context, plan Plan) (*Fleet, error) {
	dir, err := socketDir()
	if err != nil {
		return nil, err
	}
	original := plan.Hub.History.Path
	plan.Hub.History.Path = filepath.Join(dir, "history.db")
	if err := copyDatabase(ctx, original, plan.Hub.History.Path); err != nil {
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("cannot read the history in %s: %w", original, err)
	}
	return startIn(ctx, dir, plan)
}

// copyDatabase takes a consistent copy, which includes what a killed hub left in its write-ahead log.
func copyDatabase(ctx context.Context, from, to string) error {
	source := url.URL{Scheme: "file", Path: from, RawQuery: "mode=ro&_pragma=busy_timeout(10000)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", to)
	return err
}
