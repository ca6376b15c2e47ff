package theme

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const (
	fileVersion  = 1
	maxFileBytes = 64 << 10
)

type file struct {
	Version int               `toml:"version"`
	Base    string            `toml:"base"`
	Colors  map[string]string `toml:"colors"`
}

// Parse reads a user's theme file: a built-in scheme with some of its colours replaced.
func Parse(data []byte) (Scheme, error) {
	if len(data) > maxFileBytes {
		return Scheme{}, fmt.Errorf("a theme file may hold %d KiB; this one is larger", maxFileBytes>>10)
	}
	parsed := file{Version: fileVersion}
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&parsed)
	if parsed.Version != fileVersion { // first, since another version may have other keys
		return Scheme{}, fmt.Errorf("theme version %d is not supported: this inflight reads version %d", parsed.Version, fileVersion)
	}
	if err != nil {
		return Scheme{}, explain(err)
	}
	scheme, err := Builtin(parsed.Base)
	if err != nil {
		return Scheme{}, fmt.Errorf("base: %w", err)
	}
	for name, value := range parsed.Colors {
		color, err := parseColor(value)
		if err == nil {
			err = scheme.set(name, color)
		}
		if err != nil {
			return Scheme{}, fmt.Errorf("colors.%s: %w", name, err)
		}
	}
	return scheme, nil
}

func (s *Scheme) set(name string, color Color) error {
	for _, p := range []*Palette{&s.Dark, &s.Light} {
		field := map[string]*Color{
			"background": &p.Background, "selection": &p.Selection, "text": &p.Text, "muted": &p.Muted,
			"border": &p.Border, "accent": &p.Accent, "active": &p.Active, "good": &p.Good,
			"warn": &p.Warn, "bad": &p.Bad, "held": &p.Held,
		}[name]
		if field == nil {
			return errors.New("no such colour: use background, selection, text, muted, border, accent, active, good, warn, bad or held")
		}
		*field = color
	}
	return nil
}

func explain(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok && len(unknown.Errors) > 0 {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: unknown key %q: a theme has version, base and [colors]", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		if strings.Contains(bad.Error(), "cannot decode") || strings.Contains(bad.Error(), "cannot store") {
			return fmt.Errorf(`line %d: wrong kind of value: write version = 1, base = "dark", and under [colors], accent = "#rrggbb"`, line)
		}
		return fmt.Errorf("line %d is not valid TOML; look for a missing quote or an invisible character: %w", line, err)
	}
	return err
}
