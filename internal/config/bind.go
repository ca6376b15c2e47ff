package config

import (
	"cmp"
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// unknownKeys is what a table does with a key that it has no field for. A table inherits its
// parent's policy, unless its field is tagged `unknown:"refuse"`.
type unknownKeys bool

const (
	warnUnknown   unknownKeys = false
	refuseUnknown unknownKeys = true
)

// decode copies the file's values over those in *into. The TOML library can do that too, but it
// ignores case in names, and its errors speak of Go types and may quote a key.
func (d *document) decode(into any, policy unknownKeys) {
	target := reflect.ValueOf(into).Elem()
	d.root = target.Type()
	d.bind(nil, d.tree, target, policy)
}

func (d *document) bind(where place, value any, into reflect.Value, policy unknownKeys) {
	d.used[d.line(where)] = true
	if s, ok := value.(string); ok && strings.Contains(s, secretsPrefix) {
		d.fail(where, "%s uses ${secrets.*}, which is not supported; put the value in an environment variable and write ${NAME}", where)
		return
	}
	if parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr()); ok {
		if s, ok := expect[string](d, where, value, "text in quotes"); ok {
			if err := parser.UnmarshalText([]byte(s)); err != nil {
				d.fail(where, "%s: %v", where, err)
			}
		}
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.bind(where, value, into.Elem(), policy)
	case reflect.Struct, reflect.Map:
		if table, ok := expect[map[string]any](d, where, value, "a table: ["+where.String()+"]"); ok {
			d.bindTable(where, table, into, policy)
		}
	case reflect.Slice:
		d.bindList(where, value, into, policy)
	default:
		d.bindScalar(where, value, into)
	}
}

func (d *document) bindTable(where place, table map[string]any, into reflect.Value, policy unknownKeys) {
	if into.Kind() == reflect.Map && into.IsNil() {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, name := range d.inFileOrder(where, table) {
		if into.Kind() == reflect.Map {
			element := newValue(into.Type().Elem())
			d.bind(where.key(name), table[name], element, policy)
			into.SetMapIndex(reflect.ValueOf(name).Convert(into.Type().Key()), element)
		} else if field, known := fieldsOf(into.Type())[name]; known {
			value := table[name]
			if field.Tag.Get("list") == "commas" {
				value = d.commaList(where.key(name), value)
			}
			d.bind(where.key(name), value, into.FieldByIndex(field.Index), policy || field.Tag.Get("unknown") == "refuse")
		} else {
			d.unknown(where.key(name), table[name], into.Type(), policy)
		}
	}
}

func (d *document) inFileOrder(where place, table map[string]any) []string {
	lines := make(map[string]int, len(table))
	for name := range table {
		lines[name] = d.line(where.key(name))
	}
	return slices.SortedFunc(maps.Keys(table), func(a, b string) int {
		return cmp.Or(cmp.Compare(lines[a], lines[b]), cmp.Compare(a, b))
	})
}

func (d *document) bindList(where place, value any, into reflect.Value, policy unknownKeys) {
	if one, ok := value.(string); ok && into.Type() == reflect.TypeFor[Strings]() {
		value = []any{one}
	}
	want := `a list: ["a", "b"]`
	if into.Type().Elem().Kind() == reflect.Struct {
		want = "a list of tables, each headed [[" + where.String() + "]]"
	}
	list, _ := expect[[]any](d, where, value, want)
	into.SetZero()
	for i, item := range list {
		element := newValue(into.Type().Elem())
		d.bind(where.index(i), item, element, policy)
		into.Set(reflect.Append(into, element))
	}
}

// newValue makes an element of a list or a map, with its type's defaults.
func newValue(t reflect.Type) reflect.Value {
	value := reflect.New(t)
	if element, ok := reflect.TypeAssert[interface{ setDefaults() }](value); ok {
		element.setDefaults()
	}
	return value.Elem()
}

func (d *document) bindScalar(where place, value any, into reflect.Value) {
	switch {
	case into.Kind() == reflect.String:
		s, _ := expect[string](d, where, value, "text in quotes")
		into.SetString(s)
	case into.Kind() == reflect.Bool:
		b, _ := expect[bool](d, where, value, "true or false, without quotes")
		into.SetBool(b)
	case into.CanInt(), into.CanUint():
		n, _ := expect[int64](d, where, value, "a whole number, without quotes")
		d.bindCount(where, n, into)
	case into.CanFloat():
		if whole, ok := value.(int64); ok {
			value = float64(whole)
		}
		n, _ := expect[float64](d, where, value, "a number, without quotes or a currency")
		into.SetFloat(n)
	default:
		d.fail(where, "%s cannot be set from a file", where)
	}
}

func (d *document) bindCount(where place, n int64, into reflect.Value) {
	switch {
	case n < 0:
		d.fail(where, "%s must not be negative", where)
	case into.CanInt() && !into.OverflowInt(n):
		into.SetInt(n)
	case into.CanUint() && !into.OverflowUint(uint64(n)):
		into.SetUint(uint64(n))
	default:
		d.fail(where, "%s is too large", where)
	}
}

func expect[T any](d *document, where place, value any, want string) (T, bool) {
	typed, ok := value.(T)
	if !ok {
		d.fail(where, "%s must be %s", where, want)
	}
	return typed, ok
}
