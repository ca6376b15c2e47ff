package wire

import (
	"crypto/sha256"
	"encoding/hex"
)

// Request is every field of a delegation that its author chose.
type Request struct {
	Target       Target `json:"target"`
	Prompt       string `json:"prompt"`
	DeadlineSecs uint64 `json:"deadline_secs,omitzero"`
	Placement
	Priority Priority `json:"priority,omitzero"`
	Budget
	Follows Ref `json:"follows,omitzero"` // ended work, whose agent's session it continues
}

// Placement says how and where a worker should run its agent. Empty fields mean its defaults.
type Placement struct {
	Profile  ProfileName  `json:"profile,omitzero"`
	Location LocationName `json:"location,omitzero"`
}

// Fingerprint hashes the request's own encoding, so a new field counts from the day it is
// added, and only when it is set.
func (r Request) Fingerprint() Fingerprint {
	encoded, _ := Marshal(r) // strings, a string map and numbers always encode
	sum := sha256.Sum256(encoded)
	return Fingerprint(hex.EncodeToString(sum[:12]))
}
