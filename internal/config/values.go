package config

import (
	"fmt"
	"slices"
	"time"
)

// Seconds is a duration as the files spell it.
type Seconds uint64

// maxSeconds, a century, leaves room to add a few durations without overflow.
const maxSeconds = 100 * 365 * 24 * 3600

// Duration converts s, saturating so that a huge value means "never" and not a negative time.
func (s Seconds) Duration() time.Duration { return time.Duration(min(s, maxSeconds)) * time.Second }

// Permissions says how a worker answers its agent's permission requests.
type Permissions string

// The permission modes.
const (
	Allow Permissions = "allow"
	Ask   Permissions = "ask"
	Deny  Permissions = "deny"
)

var byStrictness = []Permissions{Allow, Ask, Deny}

// Strictest returns the mode that permits less. An empty mode yields to the other.
func (p Permissions) Strictest(other Permissions) Permissions {
	if slices.Index(byStrictness, other) > slices.Index(byStrictness, p) {
		return other
	}
	return p
}

// UnmarshalText refuses an unknown mode.
func (p *Permissions) UnmarshalText(text []byte) error {
	if !slices.Contains(byStrictness, Permissions(text)) {
		return fmt.Errorf("unknown permission mode %.64q, expected one of %v", text, byStrictness)
	}
	*p = Permissions(text)
	return nil
}

// Strings is a list that may also be written as one string.
type Strings []string
