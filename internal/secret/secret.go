// Package secret holds hub keys in a type that cannot be printed, logged or encoded by accident.
package secret

import (
	"crypto/rand"
	"fmt"
	"io"
)

// Key authenticates one identity to a hub. Convert it to a string only to send or store it.
type Key string

const hidden = "[hidden]"

// NewKey returns a fresh random key.
func NewKey() Key { return Key(rand.Text() + rand.Text()) }

// Format hides the key from every fmt verb.
func (Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// MarshalText hides the key from JSON and from slog.
func (Key) MarshalText() ([]byte, error) { return []byte(hidden), nil }
