package hot

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner reads the plainest JSON. Once it has failed it has no input, so callers check only at the end.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) fail() { s.rest, s.failed = nil, true }

func (s *scanner) require(holds bool) {
	if !holds {
		s.fail()
	}
}

// fields is the members of one object that have been read.
type fields uint8

func (f fields) has(members ...uint8) bool {
	for _, member := range members {
		if f&(1<<member) == 0 {
			return false
		}
	}
	return true
}

// once fails on a repeated member.
func (s *scanner) once(seen *fields, member uint8) *scanner {
	s.require(!seen.has(member))
	*seen |= 1 << member
	return s
}

func (s *scanner) skipSpace() {
	for len(s.rest) > 0 && s.rest[0] == ' ' {
		s.rest = s.rest[1:]
	}
}

func (s *scanner) take(char byte) bool {
	if s.skipSpace(); len(s.rest) == 0 || s.rest[0] != char {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) literal(text string) {
	s.skipSpace()
	rest, found := bytes.CutPrefix(s.rest, []byte(text))
	s.rest = rest
	s.require(found)
}

// members yields each name of an object, with the scanner before its value.
func (s *scanner) members(yield func(name []byte) bool) {
	if s.require(s.take('{')); s.take('}') {
		return
	}
	for more := true; more; more = s.take(',') {
		name := s.word()
		if s.require(s.take(':')); s.failed || !yield(name) {
			return
		}
	}
	s.require(s.take('}'))
}

// number reads an unsigned integer that is too short to overflow.
func (s *scanner) number() (n uint64) {
	s.skipSpace()
	digits := 0
	for ; digits < len(s.rest) && s.rest[digits]-'0' < 10; digits++ {
		n = n*10 + uint64(s.rest[digits]-'0')
	}
	if digits == 0 || digits > 19 || digits > 1 && s.rest[0] == '0' {
		s.fail()
		return 0
	}
	s.rest = s.rest[digits:]
	return n
}

// special marks the bytes that a JSON string cannot hold as they are.
var special = func() (table [256]bool) {
	for char := range ' ' {
		table[char] = true
	}
	table['"'], table['\\'] = true, true
	return table
}()

// ordinary returns the length of the head of text that needs no escape.
func ordinary[T string | []byte](text T) int {
	for i := range len(text) {
		if special[text[i]] {
			return i
		}
	}
	return len(text)
}

// quoted reads a string with its quotes, and leaves its escapes unchecked. On failure it returns `""`.
func (s *scanner) quoted() (quoted []byte, escaped bool) {
	if s.skipSpace(); len(s.rest) > 0 && s.rest[0] == '"' {
		for end := 1; end < len(s.rest); end += 2 {
			if end += ordinary(s.rest[end:]); end == len(s.rest) || s.rest[end] < ' ' {
				break
			}
			if s.rest[end] == '"' {
				quoted, s.rest = s.rest[:end+1], s.rest[end+1:]
				return quoted, escaped
			}
			escaped = true
		}
	}
	s.fail()
	return []byte(`""`), false
}

// plain reads a string that has no escapes, with its quotes.
func (s *scanner) plain() []byte {
	quoted, escaped := s.quoted()
	s.require(!escaped)
	return quoted
}

// word is plain without the quotes.
func (s *scanner) word() []byte {
	quoted := s.plain()
	return quoted[1 : len(quoted)-1]
}

func (s *scanner) text() string {
	quoted, escaped := s.quoted()
	if !escaped {
		return string(quoted[1 : len(quoted)-1])
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	s.require(err == nil)
	return string(text)
}
