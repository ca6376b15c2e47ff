// Package sqlite keeps a hub's store in one SQLite file.
//
// One connection writes, and each commit is synced to the disk. File locks keep a second hub out. A
// file that cannot be written, or that was moved, is a fault and not the end: each write tries again.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

const (
	fileMode   = 0o600
	maxReaders = 6
	watchEvery = 500 * time.Millisecond
	// crashGap is added to admissions after an unclean stop, when a hub may have given some that it could not record.
	crashGap = 100_000
)

var errMoved = errors.New("the history file or its -wal file was deleted or moved; put it back, or restart the hub to begin a new one")

// file implements [sqlstore.Backend].
type file struct {
	sqlstore.Faults
	path    string
	log     *slog.Logger
	tenure  store.Tenure
	reader  atomic.Pointer[sql.DB] // nil until the file has its tables
	skipped atomic.Uint64
	held    context.Context // ends when the file is closed
	letGo   context.CancelFunc
	watcher sync.WaitGroup

	turn    chan struct{} // holds a value while a goroutine uses the fields below
	found   finding
	lock    *fileLock
	walLock *fileLock
	opened  os.FileInfo
	writer  *writer // nil until the file has been written
}

// Open opens the store at path, creates it, or migrates it from format 1. It refuses, and leaves as
// it is, a file that is damaged, is not ours, is of a newer format or is in use by another hub. On
// a full disk it succeeds, with a fault.
func Open(path string, options store.Options) (*sqlstore.Store, error) {
	f, err := openFile(path, options)
	if err != nil {
		return nil, err
	}
	s, err := sqlstore.New(context.Background(), f, options)
	if err != nil {
		return nil, fmt.Errorf("history file %s: %w", path, err)
	}
	return s, nil
}

func openFile(path string, options store.Options) (*file, error) {
	f := &file{
		Faults: sqlstore.Faults{OnChange: options.OnFault},
		log:    cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		tenure: store.Tenure{Since: wire.At(time.Now())},
		turn:   make(chan struct{}, 1),
	}
	if err := f.open(path); err != nil {
		return nil, errors.Join(fmt.Errorf("history file %s: %w", path, err), f.release())
	}
	f.held, f.letGo = context.WithCancel(context.Background())
	f.watcher.Go(f.watch)
	return f, nil
}

func (f *file) open(path string) (err error) {
	if f.path, err = filepath.Abs(path); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(f.path); err == nil { // two names of one file share a lock
		f.path = target
	}
	if err := f.takeLock(); err != nil && !outOfSpace(err) {
		return err
	}
	if f.walLock, err = acquireLock(f.path+"-wal", 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.found, err = inspect(f.path); err != nil {
		return err
	}
	f.tenure.Store = cmp.Or(f.found.store, peerwire.StoreID(uuid.NewString()))
	if f.found.unclean {
		f.skipped.Store(crashGap)
	}
	switch err := f.prepare(); {
	case err == nil:
		return nil
	case f.found.version == 1:
		return fmt.Errorf("it could not be migrated to format %d, which needs free space of twice its size, and was left as it is: %w",
			formatVersion, explain(err))
	case !mayPass(err):
		return explain(err)
	default:
		f.Report(explain(err))
	}
	if f.found.version == formatVersion {
		reader, err := connectUntouched(f.path)
		f.reader.Store(reader)
		return err
	}
	return nil
}

func (f *file) takeLock() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	lock, err := acquireLock(f.path+".lock", os.O_CREATE)
	if err == nil {
		f.lock.release()
		f.lock = lock
	}
	return err
}

// prepare makes sure that a write would reach the file that the path names.
func (f *file) prepare() error {
	if f.writer != nil && (!stillAt(f.path, f.opened) || !f.walLock.inPlace()) {
		return errMoved
	}
	if !f.lock.inPlace() {
		if f.lock != nil {
			f.log.Warn("the history's lock file was deleted or moved; making it again")
		}
		if err := f.takeLock(); err != nil {
			return err
		}
	}
	if f.writer != nil {
		return nil
	}
	if err := makePrivate(f.path); err != nil {
		return err
	}
	w, err := openWriter(f.path, f.found.version == 0)
	if err == nil {
		err = f.begin(w)
	}
	if err != nil {
		return errors.Join(err, w.close())
	}
	f.writer = w
	return nil
}

// begin brings the file to the present format, and marks it as in use before anything is admitted.
func (f *file) begin(w *writer) (err error) {
	err = w.transact(func() error {
		switch f.found.version {
		case 0:
			err = w.script(keptTables + newTables)
		case 1:
			err = migrate(w, f.log)
		}
		if err != nil {
			return err
		}
		return w.run(
			sqlstore.SQL("UPDATE meta SET clean = 0, store = $1", string(f.tenure.Store)),
			sqlstore.SQL("UPDATE namespaces SET admission = admission + $1", int64(f.Skipped())))
	})
	if err != nil {
		return err
	}
	f.found.version = formatVersion
	f.skipped.Store(0)
	if f.opened, err = os.Stat(f.path); err != nil {
		return err
	}
	if !f.walLock.inPlace() {
		f.walLock.release()
		if f.walLock, err = acquireLock(f.path+"-wal", 0); err != nil {
			return err
		}
	}
	// mode=ro would leave a WAL behind, and the default would create a file that was moved away.
	reader, err := connect(f.path, "mode=rw&_pragma=busy_timeout(1000)&_pragma=query_only(1)")
	if err != nil {
		return err
	}
	reader.SetMaxOpenConns(maxReaders)
	reader.SetMaxIdleConns(maxReaders)
	if old := f.reader.Swap(reader); old != nil {
		return old.Close()
	}
	return nil
}

// makePrivate creates the file if need be. SQLite gives the files that it adds the same mode.
func makePrivate(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(path, nil, fileMode); err != nil {
			return err
		}
	}
	for _, name := range []string{path, path + "-wal", path + "-shm"} {
		if info, err := os.Stat(name); err == nil && info.Mode().Perm() != fileMode {
			if err := os.Chmod(name, fileMode); err != nil {
				return err
			}
		}
	}
	return nil
}

// watch finds a fault that arises, or that ends, while nothing is being written.
func (f *file) watch() {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for {
		select {
		case <-f.held.Done():
			return
		case <-ticker.C:
		}
		var probe []sqlstore.Statement
		if f.Fault() != "" {
			probe = append(probe, sqlstore.SQL("UPDATE namespaces SET written = written + 1 WHERE id = 0"))
		}
		_ = f.Write(context.Background(), sqlstore.Lane{}, probe) // it reports its own failure
	}
}

func (f *file) Tenure() store.Tenure    { return f.tenure }
func (f *file) Skipped() wire.Admission { return wire.Admission(f.skipped.Load()) }

// Lost is never closed: no other hub can take a file while this one has it.
func (f *file) Lost() <-chan struct{} { return nil }

func (f *file) Held() bool { return f.held.Err() == nil }

func (f *file) Close() error {
	f.letGo()
	f.watcher.Wait()
	f.turn <- struct{}{} // and never given back
	var err error
	if f.Fault() == "" { // otherwise the hub may have gone on without the file
		err = f.write(func(w *writer) error { return w.script("UPDATE meta SET clean = 1") })
	}
	if err = errors.Join(err, f.release()); err != nil {
		return fmt.Errorf("history file %s: %w", f.path, err)
	}
	return nil
}

// release closes the writer after the readers, so that it folds the WAL into the file.
func (f *file) release() (err error) {
	if reader := f.reader.Load(); reader != nil {
		err = reader.Close()
	}
	err = errors.Join(err, f.writer.close())
	f.walLock.release()
	if f.lock.inPlace() {
		_ = os.Remove(f.lock.file.Name()) // one that is left behind does no harm
	}
	f.lock.release()
	return err
}
