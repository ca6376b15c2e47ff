package query

import (
	"slices"
	"strings"
	"unicode"
)

// MaxCompletions bounds what [Complete] returns.
const MaxCompletions = 50

// Completion offers Text in place of the bytes from Start up to the end of the filter.
type Completion struct {
	Start int
	Text  string
	Help  string
}

// Complete returns the ways to finish the last word of source. seen gives the values that rows have
// now for a [Word] field, and "key=value" for [Labels]; it may be nil.
func Complete(schema Schema, source string, seen func(Name) []string) []Completion {
	start, item := lastWord(source)
	name, _, hasColon := strings.Cut(source[start:], ":")
	if !hasColon {
		return completeField(schema, start, Fold(name))
	}
	field, ok := schema.Field(Name(Fold(name)))
	if !ok {
		return nil
	}
	start = max(start+len(name)+1, item)
	typed := Fold(unquoter.Replace(source[start:]))
	var found []Completion
	for _, offer := range offers(field, seen) {
		if strings.HasPrefix(Fold(unquoter.Replace(offer)), typed) && len(found) < MaxCompletions {
			found = append(found, Completion{Start: start, Text: offer})
		}
	}
	return found
}

var unquoter = strings.NewReplacer(`"`, "", `'`, "")

// lastWord returns where the last word starts, after any negation, and where its last list item does.
func lastWord(source string) (start, item int) {
	quoted := false
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case endsWord(c), i == start && (c == '-' || c == '!'):
			start = i + 1
		case c == ',':
			item = i + 1
		}
	}
	return start, item
}

func completeField(schema Schema, start int, typed string) (found []Completion) {
	for _, field := range schema {
		if !field.Hidden && strings.HasPrefix(string(field.Name), typed) {
			found = append(found, Completion{start, string(field.Name) + ":", field.Help})
		}
	}
	return found
}

func offers(field Field, seen func(Name) []string) []string {
	switch {
	case field.Kind == Enum:
		return field.choices()
	case field.Kind == Duration:
		return []string{">1m", ">5m", ">1h", "<1m", "<5m", "<1h"}
	case field.Kind == Number:
		return []string{">0"}
	case field.Kind == Prose, seen == nil:
		return nil
	}
	names := field.Any
	if names == nil {
		names = []Name{field.Name}
	}
	var values []string
	for _, name := range names {
		for _, value := range seen(name) {
			if value == "" || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				continue // it could not be typed, nor safely shown
			}
			if key, label, ok := strings.Cut(value, "="); ok && field.Kind == Labels {
				values = append(values, Quote(key)+"="+Quote(label))
			} else {
				values = append(values, Quote(value))
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
