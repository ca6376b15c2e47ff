package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Raw is JSON that is kept exactly as it was written.
type Raw []byte

// MarshalJSON implements json.Marshaler.
func (r Raw) MarshalJSON() ([]byte, error) { return r, nil }

// UnmarshalJSON implements json.Unmarshaler.
func (r *Raw) UnmarshalJSON(data []byte) error {
	*r = bytes.Clone(data)
	return nil
}

// Invalid UTF-8, which an agent may print, becomes U+FFFD rather than a lost frame.
var writeOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// Marshal returns value as compact JSON.
func Marshal[T any](value T) ([]byte, error) {
	data, err := json.Marshal(&value, writeOptions)
	if err != nil {
		return nil, err // and not the part that the library had written
	}
	return data, nil
}

// Unmarshal reads JSON into a value. It holds a struct's own fields to the rules in the
// package comment; nested objects may leave fields out.
func Unmarshal[T any](data []byte, into *T) error {
	value := reflect.ValueOf(into).Elem()
	if value.Kind() != reflect.Struct {
		return json.Unmarshal(data, into)
	}
	return unmarshalStruct(data, value)
}

type presence uint8

const (
	required presence = iota
	defaulted
	optional
)

type field struct {
	name     string
	index    []int
	presence presence
}

type shape struct {
	fields []field
	byName map[string]int
}

var shapes sync.Map // reflect.Type → *shape; one entry for each struct type in the program

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		if s, ok := known.(*shape); ok {
			return s
		}
	}
	s := &shape{byName: map[string]int{}}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		p := required
		if f.Tag.Get("wire") == "default" {
			p = defaulted
		} else if options == "omitzero" {
			p = optional
		}
		s.byName[name] = len(s.fields)
		s.fields = append(s.fields, field{name, f.Index, p})
	}
	shapes.Store(t, s)
	return s
}

type reader struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func readerOf(data []byte) *reader {
	r, ok := readers.Get().(*reader)
	if !ok {
		r = new(reader)
	}
	r.input = *bytes.NewBuffer(data) // the decoder reads a Buffer in place
	r.decoder.Reset(&r.input)
	return r
}

// members calls read for each member of the one object in data, with the decoder before the value.
// The name is valid only until the decoder is next used.
func members(data []byte, read func(name []byte, value *jsontext.Decoder) error) error {
	r := readerOf(data)
	defer readers.Put(r)
	d := &r.decoder
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return errors.New("expected a JSON object")
	}
	for d.PeekKind() != '}' {
		quoted, err := d.ReadValue()
		if err != nil {
			return err
		}
		name := []byte(quoted[1 : len(quoted)-1])
		if bytes.IndexByte(name, '\\') >= 0 {
			if name, err = jsontext.AppendUnquote(nil, quoted); err != nil {
				return err
			}
		}
		if err := read(name, d); err != nil {
			return err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("unexpected text after the JSON object")
	}
	return nil
}

func unmarshalStruct(data []byte, into reflect.Value) error {
	s := shapeOf(into.Type())
	seen := make([]bool, len(s.fields), max(len(s.fields), 32))
	err := members(data, func(name []byte, d *jsontext.Decoder) error {
		i, known := s.byName[string(name)]
		if !known {
			return d.SkipValue()
		}
		seen[i] = true
		f := s.fields[i]
		if d.PeekKind() == 'n' {
			if f.presence != optional {
				return fmt.Errorf("field `%s` is null", f.name)
			}
			return d.SkipValue()
		}
		if err := json.UnmarshalDecode(d, into.FieldByIndex(f.index).Addr().Interface()); err != nil {
			return fieldError(f.name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, f := range s.fields {
		if f.presence == required && !seen[i] {
			return fmt.Errorf("missing field `%s`", f.name)
		}
	}
	return nil
}

// fieldError drops the Go type names and the echoed input from the library's message.
func fieldError(name string, err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case semantic.Err != nil:
		return fmt.Errorf("field `%s`: %w", name, semantic.Err)
	default:
		return fmt.Errorf("field `%s` has the wrong type", name)
	}
}
