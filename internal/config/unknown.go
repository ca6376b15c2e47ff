package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxNameBytes is longer than any name that we know. A longer one may be a key pasted by mistake.
const maxNameBytes = 40

// fieldsOf returns a struct's fields by their names in a file.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("toml"); name != "-" {
			fields[name] = field
		}
	}
	return fields
}

func (d *document) unknown(where place, value any, table reflect.Type, policy unknownKeys) {
	name, known := where[len(where)-1], slices.Sorted(maps.Keys(fieldsOf(table)))
	safetyKey, unsafeToIgnore := d.meantForSafety(name, value, known)
	cause := "unknown key with a very long name"
	if len(name) <= maxNameBytes {
		cause = fmt.Sprintf("unknown key %s", where)
	}
	switch {
	case policy == refuseUnknown:
	case unsafeToIgnore:
		cause += " cannot be ignored, since it seems meant to set " + safetyKey
	default:
		cause += " is ignored"
	}
	_, isTable := value.(map[string]any)
	near, isNear := nearest(name, known)
	// [namespace.prod] is a slip for [namespaces.prod], although another table has a key "namespace".
	if home, found := homeOf(name, d.root, nil); found && (!isTable || !isNear) {
		cause += "; it belongs " + home
	} else if isNear {
		cause += "; did you mean " + near + "?"
	} else if home, found := homeOf(safetyKey, d.root, nil); unsafeToIgnore && found {
		cause += "; that belongs " + home
	} else if policy == refuseUnknown {
		cause += "; the keys here are " + strings.Join(known, ", ")
	}
	if policy == refuseUnknown || unsafeToIgnore {
		d.fail(where, "%s", cause)
	} else {
		d.warn(where, "%s", cause)
	}
}

// homeOf says which table has a key. Adding one at the end of a file puts it in the wrong table.
func homeOf(name string, t reflect.Type, where place) (home string, found bool) {
	header := "under [" + where.String() + "]"
	switch t.Kind() {
	case reflect.Slice:
		t, header = t.Elem(), "under [["+where.String()+"]]"
	case reflect.Map:
		t, header = t.Elem(), "under ["+where.String()+".NAME]"
	}
	if t.Kind() != reflect.Struct {
		return "", false
	}
	if len(where) == 0 {
		header = "at the top of the file, before any [section]"
	}
	fields := fieldsOf(t)
	if _, ok := fields[name]; ok {
		return header, true
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if home, found := homeOf(name, fields[field].Type, where.key(field)); found {
			return home, true
		}
	}
	return "", false
}

// nearest returns the candidate that name is most likely a slip for.
func nearest(name string, candidates []string) (best string, found bool) {
	if len(name) > maxNameBytes {
		return "", false
	}
	name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
	length := utf8.RuneCountInString(name)
	least := min(max(2, length/3)+1, length)
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if strings.HasPrefix(candidate, name+"_") || strings.HasSuffix(candidate, "_"+name) || strings.HasSuffix(name, "_"+candidate) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least, found = candidate, distance, true
		}
	}
	return best, found
}

// misspeltAs points from a missing key to its likely misspelling, which was only a warning.
func (d *document) misspeltAs(where place) string {
	parent := where[:len(where)-1]
	for _, warning := range d.warnings {
		if warning.Line >= d.line(parent) && strings.HasSuffix(warning.Cause, "did you mean "+where[len(where)-1]+"?") {
			return fmt.Sprintf(" (line %d: %s)", warning.Line, warning.Cause)
		}
	}
	return ""
}
