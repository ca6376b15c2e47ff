package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"syscall"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"inflight/internal/text"
	"inflight/internal/transport/peerwire"
)

const (
	smallestDatabase = 512
	// maxCheckedBytes keeps a restart quick. In a larger file, damage shows when it is read.
	maxCheckedBytes = 32 << 20
	moveAside       = "it was left as it is; move it aside, or set another [history] path"
)

var errNotSQLite = errors.New("it is corrupt, or not a SQLite database; " + moveAside)

func connect(path, parameters string) (*sql.DB, error) {
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: parameters}).String())
}

// connectUntouched reads a file that nobody is writing, and needs no room on its disk. A read-only
// connection never folds a WAL into the file, and an immutable one makes none.
func connectUntouched(path string) (*sql.DB, error) {
	if wal, err := os.Stat(path + "-wal"); err == nil && wal.Size() > 0 {
		return connect(path, "mode=ro&_pragma=busy_timeout(1000)")
	}
	return connect(path, "mode=ro&immutable=1")
}

// finding is what a file holds. The zero value is a file that is yet to be created.
type finding struct {
	version int
	store   peerwire.StoreID
	unclean bool // the last hub did not stop with everything written
}

// inspect decides, without writing, whether the file is ours to use.
func inspect(path string) (found finding, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return found, nil
	case err != nil:
		return found, err
	case !info.Mode().IsRegular():
		return found, errors.New("it is not a regular file; [history] path must name a file")
	case info.Size() == 0:
		return found, nil
	case info.Size() < smallestDatabase: // SQLite would take a lone byte for an empty database
		return found, errNotSQLite
	}
	db, err := connectUntouched(path)
	if err != nil {
		return found, err
	}
	defer db.Close()
	var application, tables int
	err = db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &found.version, &tables)
	switch {
	case err != nil:
		return found, refusal(err)
	case application == 0 && found.version == 0 && tables == 0:
		return found, nil // its creation was interrupted
	case application != applicationID:
		return found, errors.New("it is another program's SQLite database; " + moveAside)
	case found.version > formatVersion:
		return found, fmt.Errorf("its format %d is newer than format %d, which this inflight reads; "+
			"it was left as it is; upgrade inflight, or set another [history] path", found.version, formatVersion)
	case found.version < 1:
		return found, errors.New("it is corrupt (it has no format version); " + moveAside)
	}
	for _, table := range tablesOf[found.version] {
		if _, err := db.Exec("SELECT 1 FROM " + table + " LIMIT 0"); err != nil {
			return found, fmt.Errorf("it is corrupt (%w); %s", err, moveAside)
		}
	}
	meta := "SELECT NOT clean, store FROM meta"
	if found.version == 1 {
		meta = "SELECT NOT clean, '' FROM meta"
	}
	if err := db.QueryRow(meta).Scan(&found.unclean, &found.store); err != nil {
		return found, fmt.Errorf("it is corrupt (its meta table: %w); %s", err, moveAside)
	}
	if info.Size() > maxCheckedBytes {
		return found, nil
	}
	return found, checkPages(db)
}

func checkPages(db *sql.DB) error {
	var verdict string
	if err := db.QueryRow("PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return refusal(err)
	} else if verdict != "ok" {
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
	return explain(err)
}

func codeOf(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func outOfSpace(err error) bool {
	return codeOf(err) == codes.SQLITE_FULL || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// mayPass reports whether a failure to write is one that a hub starts in spite of.
func mayPass(err error) bool {
	code := codeOf(err)
	return outOfSpace(err) || code == codes.SQLITE_IOERR || code == codes.SQLITE_BUSY || code == codes.SQLITE_LOCKED
}

// explain names the cause of a failure and its fix. It holds no path, since observers read it.
func explain(err error) error {
	if outOfSpace(err) {
		return errors.New("the disk is full; free some space, or lower [history] max_megabytes")
	}
	switch codeOf(err) {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED:
		return errors.New("the file is locked by another program; end its transaction")
	case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
		return errors.New("the file is corrupt; stop the hub and move the file aside")
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM:
		return errors.New("the file cannot be opened for writing; check its owner and its directory's permissions")
	case codes.SQLITE_IOERR:
		return fmt.Errorf("%w; check the disk's free space, quota and health", err)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot %s the file: %w", failure.Op, failure.Err)
	}
	return err
}
