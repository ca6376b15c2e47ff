package openrpctest

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"inflight/model/wire"
)

// maxDepth ends a chain of references, or of types, that leads back to itself.
const maxDepth = 32

func asObject(value any) object { o, _ := value.(object); return o }
func asList(value any) []any    { l, _ := value.([]any); return l }
func asString(value any) string { s, _ := value.(string); return s }

// resolve follows $ref within the document. It returns nil for one that leads nowhere.
func (d *Document) resolve(value any) object {
	found := asObject(value)
	for range maxDepth {
		ref, ok := found["$ref"].(string)
		if !ok {
			return found
		}
		found = d.root
		for step := range strings.SplitSeq(strings.TrimPrefix(ref, "#/"), "/") {
			found = asObject(found[step])
		}
	}
	return nil
}

func (d *Document) checkReferences(value any) (err error) {
	if ref, ok := asObject(value)["$ref"].(string); ok && d.resolve(value) == nil {
		return fmt.Errorf("%s leads nowhere", ref)
	}
	for _, child := range slices.AppendSeq(slices.Clone(asList(value)), maps.Values(asObject(value))) {
		err = errors.Join(err, d.checkReferences(child))
	}
	return err
}

// flat is a schema with its references followed and its allOf, anyOf and oneOf merged.
type flat struct {
	types      []string
	properties object
	element    any // the schema of an array's items or a map's values
}

func (d *Document) flatten(schema any, into *flat) {
	s := d.resolve(schema)
	for _, name := range append(slices.Clone(asList(s["type"])), s["type"]) {
		if name := asString(name); name != "" {
			into.types = append(into.types, name)
		}
	}
	maps.Copy(into.properties, asObject(s["properties"]))
	for _, key := range []string{"items", "additionalProperties"} {
		if asObject(s[key]) != nil {
			into.element = s[key]
		}
	}
	for _, part := range slices.Concat(asList(s["allOf"]), asList(s["anyOf"]), asList(s["oneOf"])) {
		d.flatten(part, into)
	}
}

func (d *Document) compare(path string, schema any, t reflect.Type, tags ...string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if schema == nil {
		return fmt.Errorf("%s is not described", path)
	}
	if t == reflect.TypeFor[wire.Raw]() || strings.Count(path, ".") > maxDepth {
		return nil
	}
	described := flat{properties: object{}}
	d.flatten(schema, &described)
	want := jsonType(t)
	if len(described.types) > 0 && !slices.Contains(described.types, want) {
		return fmt.Errorf("%s is described as %v but is %s", path, described.types, want)
	}
	switch {
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		return d.compare(path+".*", described.element, t.Elem())
	case want != "object":
		return nil
	}
	var problems []error
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			problems = append(problems, d.compare(path+"."+name, described.properties[name], field.Type))
			delete(described.properties, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(described.properties)) {
		if !slices.Contains(tags, name) {
			problems = append(problems, fmt.Errorf("%s.%s is described but %s has no such field", path, name, t))
		}
	}
	return errors.Join(problems...)
}

func jsonType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String, t == reflect.TypeFor[wire.Time]():
		return "string"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Slice:
		return "array"
	default:
		return "object"
	}
}
