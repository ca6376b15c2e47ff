package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"inflight/internal/text"
)

const (
	fileMode         = 0o600
	smallestDatabase = 512
	// checkBudget bounds the check of every page at start. Damage past it shows when it is read.
	checkBudget = 3 * time.Second
	moveAside   = "it was left as it is; move it aside, or set another [history] path"
)

var errNotSQLite = errors.New("it is corrupt, or not a SQLite database; " + moveAside)

func (s *Store) open(path string) (err error) {
	if s.path, err = resolve(path); err != nil {
		return err
	}
	if s.lock, err = acquireLock(s.path + ".lock"); err != nil {
		return err
	}
	fresh, err := inspect(s.path)
	if err != nil {
		return err
	}
	if err := makePrivate(s.path); err != nil {
		return err
	}
	if s.writer, err = openWriter(s.path, fresh, s.options.Clock); err != nil {
		return errors.New(explain(err))
	}
	if s.reader, err = connect(s.path, "_pragma=busy_timeout(1000)&_pragma=query_only(1)"); err != nil {
		return err
	}
	s.reader.SetMaxIdleConns(maxReads)
	if err := s.recover(); err != nil {
		return errors.New(explain(err))
	}
	return nil
}

// resolve gives two names of one file the same lock.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target, nil
	}
	return path, nil
}

func connect(path, parameters string) (*sql.DB, error) {
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: parameters}).String())
}

// inspect decides, without writing, whether the file is ours to use and whether it is still empty.
func inspect(path string) (fresh bool, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return true, nil
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, errors.New("it is not a regular file; [history] path must name a file")
	case info.Size() == 0:
		return true, nil
	case info.Size() < smallestDatabase: // SQLite would take a lone byte for an empty database
		return false, errNotSQLite
	}
	// A read-only connection never folds a WAL into the file, and an immutable one makes none.
	parameters := "mode=ro&immutable=1"
	if _, err := os.Stat(path + "-wal"); err == nil {
		parameters = "mode=ro&_pragma=busy_timeout(1000)"
	}
	db, err := connect(path, parameters)
	if err != nil {
		return false, err
	}
	defer db.Close()
	var application, version, tables int
	err = db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return false, refusal(err)
	case application == 0 && version == 0 && tables == 0:
		return true, nil // its creation was interrupted
	case application != applicationID:
		return false, errors.New("it is another program's SQLite database; " + moveAside)
	case version > formatVersion:
		return false, fmt.Errorf("its format %d is newer than format %d, which this inflight reads; "+
			"it was left as it is; upgrade inflight, or set another [history] path", version, formatVersion)
	case version < 1:
		return false, errors.New("it is corrupt (it has no format version); " + moveAside)
	}
	return false, check(db)
}

func check(db *sql.DB) error {
	for _, statement := range statements {
		prepared, err := db.Prepare(statement)
		if err != nil {
			return fmt.Errorf("it is corrupt (%w); %s", err, moveAside)
		}
		prepared.Close()
	}
	if err := db.QueryRow("SELECT clean FROM meta").Scan(new(bool)); err != nil {
		return fmt.Errorf("it is corrupt (its meta table: %w); %s", err, moveAside)
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkBudget)
	defer cancel()
	var verdict string
	switch err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil
	case err != nil:
		return refusal(err)
	case verdict != "ok":
		return fmt.Errorf("it is corrupt (%s); %s", text.Line(verdict), moveAside)
	}
	return nil
}

func refusal(err error) error {
	switch codeOf(err) {
	case codes.SQLITE_NOTADB:
		return errNotSQLite
	case codes.SQLITE_CORRUPT:
		return errors.New("it is corrupt; " + moveAside)
	}
	return errors.New(explain(err))
}

// makePrivate creates the file if need be. SQLite gives the files that it adds the same mode.
func makePrivate(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	file.Close()
	for _, name := range []string{path, path + "-wal", path + "-shm"} {
		if info, err := os.Stat(name); err == nil && info.Mode().Perm() != fileMode {
			if err := os.Chmod(name, fileMode); err != nil {
				return err
			}
		}
	}
	return nil
}

func codeOf(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// explain names the cause of a failure and its fix. It holds no path, since observers read it.
func explain(err error) string {
	switch codeOf(err) {
	case codes.SQLITE_FULL:
		return "the disk is full; free some space, or lower [history] max_megabytes"
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return "the file is locked by another program; end its transaction"
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return "the file is corrupt; stop the hub and move the file aside"
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM:
		return "the file cannot be opened for writing; check its owner and its directory's permissions"
	case codes.SQLITE_IOERR:
		return fmt.Sprintf("%v; check the disk's free space, quota and health", err)
	}
	return err.Error()
}
