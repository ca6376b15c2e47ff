package client

import (
	"fmt"
	"slices"
	"time"

	"inflight/internal/statedir"
	"inflight/model/wire"
)

const (
	handlesVersion = 1
	maxHandles     = 4096 // as many as a stock runtime keeps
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

// handleStore is the file, and what could not be written to it.
type handleStore struct {
	path     string
	unsaved  []savedHandle
	writeErr error
}

// all returns the handles that are known, even with an error.
func (s *handleStore) all() ([]savedHandle, error) {
	file, err := statedir.Read[handlesFile](s.path, handlesVersion)
	return merged(file.Handles, s.unsaved...), err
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
	return statedir.Update(s.path, handlesVersion, func(file handlesFile) handlesFile {
		return handlesFile{handlesVersion, merged(file.Handles, s.unsaved...)}
	})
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
