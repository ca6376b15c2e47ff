package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"inflight/internal/statedir"
	"inflight/model/wire"
)

const (
	recordVersion = 1
	recordSuffix  = ".json"
)

// record is what is needed to finish a worktree after a crash.
type record struct {
	Version   int    `json:"version"`
	Branch    string `json:"branch"`
	Base      string `json:"base"`                // the commit that it started from
	NewBranch bool   `json:"new_branch,omitzero"` // the branch was made for it
	GitDir    string `json:"git_dir,omitzero"`    // its own; empty until it is ready for an agent
	Removing  bool   `json:"removing,omitzero"`   // all is committed, so a missing file is not one that the agent deleted
}

var errTaken = errors.New("the worktree is in use")

// claim creates and locks the record. The directory's lock keeps [Repository.Recover] from seeing it in between.
func (t *Tree) claim() error {
	if err := os.MkdirAll(t.repo.home, 0o700); err != nil {
		return err
	}
	unlock, err := statedir.Lock(t.repo.home)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Lstat(t.top()); err == nil {
		return errTaken
	}
	if err := t.hold(os.O_CREATE | os.O_EXCL); err != nil {
		return err
	}
	if err := t.save(); err != nil {
		return errors.Join(err, os.Remove(t.lock.Name()), t.lock.Close())
	}
	return nil
}

func (t *Tree) hold(flags int) (err error) {
	if t.lock, err = os.OpenFile(t.top()+recordSuffix, os.O_RDWR|flags, 0o600); errors.Is(err, fs.ErrExist) {
		return errTaken
	} else if err != nil {
		return err
	}
	if err := unix.Flock(int(t.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = t.lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return errTaken
		}
		return fmt.Errorf("cannot lock %s: %w", t.lock.Name(), err)
	}
	return nil
}

// save writes in place, to keep the lock. A record only ever grows.
func (t *Tree) save() error {
	data, err := wire.Marshal(t.record)
	if err == nil {
		_, err = t.lock.WriteAt(data, 0)
	}
	return errors.Join(err, t.lock.Sync())
}

// Leftover is a worktree that no process was using.
type Leftover struct {
	Dir string
	Outcome
	Err error // why it is still there
}

// String says what became of it.
func (l Leftover) String() string {
	switch {
	case l.Err != nil:
		return l.Err.Error()
	case l.Commit == "":
		return l.Dir + " had no changes, and was removed"
	}
	return "its changes are committed to " + l.Branch
}

// Recover finishes every worktree of the repository whose process has gone.
func (r *Repository) Recover(ctx context.Context) (found []Leftover) {
	entries, _ := os.ReadDir(r.home) // there is none before the first worktree
	for _, entry := range entries {
		name, isRecord := strings.CutSuffix(entry.Name(), recordSuffix)
		if !isRecord || entry.IsDir() || ctx.Err() != nil {
			continue
		}
		t := &Tree{repo: r, name: name}
		left := Leftover{Dir: filepath.Join(r.home, name), Err: t.adopt()}
		if errors.Is(left.Err, errTaken) || errors.Is(left.Err, fs.ErrNotExist) {
			continue
		}
		if left.Err == nil {
			left.Outcome, left.Err = t.Finish(ctx, "Keep the work that an interrupted worker left", false)
		}
		found = append(found, left)
	}
	return found
}

func (t *Tree) adopt() error {
	unlock, err := statedir.Lock(t.repo.home)
	if err != nil {
		return err
	}
	defer unlock()
	if err := t.hold(0); err != nil {
		return err
	}
	if t.record, err = statedir.Read[record](t.lock.Name(), recordVersion); err == nil && t.Branch != branchPrefix+t.name {
		err = errors.Join(fmt.Errorf("%s does not name the branch %s", t.lock.Name(), branchPrefix+t.name), statError(t.lock.Name()))
	}
	if err != nil {
		_ = t.lock.Close()
	}
	return err
}

func statError(path string) error {
	_, err := os.Lstat(path)
	return err
}
