package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"inflight/internal/dirlock"
	"inflight/model/wire"
)

const (
	handlesVersion  = 1
	maxHandles      = 4096 // as many as a stock runtime keeps
	maxHandlesBytes = 8 << 20
)

type handlesFile struct {
	Version int           `json:"version"`
	Handles []savedHandle `json:"handles"` // oldest first
}

type savedHandle struct {
	Socket    string            `json:"socket"`
	ID        wire.DelegationID `json:"id"`
	Handle    wire.Handle       `json:"handle"`
	Expires   wire.Time         `json:"expires"`
	Cancelled bool              `json:"cancelled,omitzero"`
}

// handleStore is the file, and what could not be written to it. Writers take turns and replace the
// file whole, so a reader needs no lock. A file that cannot be read is never replaced.
type handleStore struct {
	path     string
	unsaved  []savedHandle
	writeErr error
}

// all returns the handles that are known, even with an error.
func (s *handleStore) all() ([]savedHandle, error) {
	saved, err := readHandles(s.path)
	return merged(saved, s.unsaved...), err
}

func (s *handleStore) put(h savedHandle) {
	s.unsaved = merged(s.unsaved, h)
	if s.writeErr = s.flush(); s.writeErr != nil {
		s.writeErr = fmt.Errorf("handles are not being saved: %w", s.writeErr)
		return
	}
	s.unsaved = nil
}

func (s *handleStore) flush() error {
	if s.path == "" {
		return errors.New("neither XDG_STATE_HOME nor HOME is set")
	}
	dir := filepath.Dir(s.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	unlock, err := dirlock.Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	handles, err := s.all()
	if err != nil {
		return err
	}
	data, err := wire.Marshal(handlesFile{handlesVersion, handles})
	if err != nil {
		return err
	}
	return replaceFile(s.path, append(data, '\n'))
}

// merged returns the newest handles that have not expired, one for each socket and id.
func merged(handles []savedHandle, newer ...savedHandle) []savedHandle {
	type key struct {
		socket string
		id     wire.DelegationID
	}
	now, seen := time.Now(), map[key]bool{}
	var kept []savedHandle
	for _, h := range slices.Backward(slices.Concat(handles, newer)) {
		if k := (key{h.Socket, h.ID}); !seen[k] && h.Expires.After(now) && len(kept) < maxHandles {
			seen[k], kept = true, append(kept, h)
		}
	}
	slices.Reverse(kept)
	return kept
}

func readHandles(path string) ([]savedHandle, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxHandlesBytes))
	if err != nil {
		return nil, err
	}
	handles, err := parseHandles(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return handles, nil
}

func parseHandles(data []byte) ([]savedHandle, error) {
	if len(data) == 0 {
		return nil, nil
	}
	var head struct {
		Version int `json:"version"`
	}
	var file handlesFile
	err := wire.Unmarshal(data, &head)
	if err == nil && head.Version != handlesVersion {
		return nil, fmt.Errorf("has format %d and this release reads %d: upgrade inflight, or remove the file", head.Version, handlesVersion)
	}
	if err = cmp.Or(err, wire.Unmarshal(data, &file)); err != nil {
		return nil, fmt.Errorf("is damaged (%w): remove it", err)
	}
	return file.Handles, nil
}

func replaceFile(path string, data []byte) error {
	next, err := os.CreateTemp(filepath.Dir(path), ".handles-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	_, err = next.Write(data)
	if err = errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
