// Package statedir keeps what inflight remembers for a user, in small JSON files that have a version.
//
// Writers take turns and replace a file whole, so a reader needs no lock and a crash leaves the old
// file or the new. A file that cannot be read, or is of another version, is never replaced.
package statedir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"inflight/model/wire"
)

const maxFileBytes = 8 << 20

// Path returns the place of a file in the XDG state directory, or "" when the user has no home.
// It creates nothing.
func Path(name string) string {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "inflight", name)
}

// Read returns the file at path, whose "version" must be version. One that is missing or empty is the zero F.
func Read[F any](path string, version int) (file F, err error) {
	source, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	} else if err != nil {
		return file, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	if err != nil || len(data) == 0 {
		return file, err
	}
	if file, err = parse[F](data, version); err != nil {
		return file, fmt.Errorf("%s %w", path, err)
	}
	return file, nil
}

func parse[F any](data []byte, version int) (none F, err error) {
	if len(data) > maxFileBytes {
		return none, fmt.Errorf("is over the limit of %d MiB: remove it", maxFileBytes>>20)
	}
	var head struct {
		Version int `json:"version"`
	}
	if err = wire.Unmarshal(data, &head); err == nil && head.Version != version {
		return none, fmt.Errorf("has format %d and this release reads %d: upgrade inflight, or remove the file", head.Version, version)
	}
	var file F
	if err = cmp.Or(err, wire.Unmarshal(data, &file)); err != nil {
		return none, fmt.Errorf("is damaged (%w): remove it", err)
	}
	return file, nil
}

// Update replaces the file at path with what next makes of it, readable by the user alone.
func Update[F any](path string, version int, next func(F) F) error {
	if path == "" {
		return errors.New("neither XDG_STATE_HOME nor HOME is set")
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	unlock, err := Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	file, err := Read[F](path, version)
	if err != nil {
		return err
	}
	data, err := wire.Marshal(next(file))
	if err != nil {
		return err
	}
	if len(data) >= maxFileBytes {
		return fmt.Errorf("%s would pass the limit of %d MiB", path, maxFileBytes>>20)
	}
	return replace(path, append(data, '\n'))
}

func replace(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
