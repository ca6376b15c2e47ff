package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
)

// Backup writes one moment of the history at path to a new, private file. It holds up no hub that
// is using the history, and finishes however busy that hub is.
func Backup(ctx context.Context, path, to string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	// SQLite would create the file with the umask's mode, but it also takes an empty one.
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	if err = errors.Join(vacuumInto(ctx, path, to), copied.Sync(), copied.Close()); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

func vacuumInto(ctx context.Context, path, to string) error {
	to, err := filepath.Abs(to) // so that no name reads as a URI
	if err != nil {
		return err
	}
	db, err := connect(path, "mode=ro&_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "VACUUM INTO $1", to); err != nil {
		return fmt.Errorf("history file %s: %w", path, explain(err))
	}
	return nil
}

// OpenToCopy opens a stopped hub's file for its tables to be read. It migrates format 1, as a hub would.
func OpenToCopy(path string) (sqlstore.Backend, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	f, err := openFile(path, store.Options{})
	if err != nil {
		return nil, err
	}
	if fault := f.Fault(); fault != "" {
		return nil, errors.Join(fmt.Errorf("history file %s: %s", path, fault), f.Close())
	}
	return f, nil
}
