// Package fieldguard lets tests prove that no field is dropped in a copy: it makes values
// with every field set, and names the fields of a value that are not.
package fieldguard

import (
	"encoding"
	"fmt"
	"reflect"
	"time"
)

// Full returns a T with every exported field set, each to a different value.
// Slices and maps get one element; interfaces, functions and recursive types stay zero.
func Full[T any]() T {
	var value T
	Fill(reflect.ValueOf(&value).Elem())
	return value
}

// Fill is [Full] for a type that is known only at run time.
func Fill(v reflect.Value) { (&filler{open: map[reflect.Type]bool{}}).fill(v) }

type filler struct {
	n    int
	open map[reflect.Type]bool
}

// One valid value for each enum that refuses unknown text.
var enumValues = []string{"worker", "failed", "cancel", "ask"}

var timeType = reflect.TypeFor[time.Time]()

func (f *filler) fill(v reflect.Value) {
	if f.open[v.Type()] {
		return
	}
	f.open[v.Type()] = true
	defer delete(f.open, v.Type())
	f.n++
	switch {
	case v.Type() == timeType:
		v.Set(reflect.ValueOf(time.Date(2027, 3, 4, 9, 0, f.n, 0, time.UTC)))
	case v.Kind() == reflect.String:
		f.fillString(v)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(f.n))
	case v.CanUint():
		v.SetUint(uint64(f.n))
	case v.CanFloat():
		v.SetFloat(float64(f.n) + 0.5)
	case v.Kind() == reflect.Pointer:
		v.Set(f.made(v.Type().Elem()).Addr())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(fmt.Appendf(nil, "[%d]", f.n)) // valid as raw JSON too
	case v.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, f.made(v.Type().Elem())))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(f.made(v.Type().Key()), f.made(v.Type().Elem()))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				f.fill(value)
			}
		}
	}
}

func (f *filler) made(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	f.fill(v)
	return v
}

func (f *filler) fillString(v reflect.Value) {
	if enum, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
		for _, value := range enumValues {
			if enum.UnmarshalText([]byte(value)) == nil {
				return
			}
		}
	}
	v.SetString(fmt.Sprintf("text%d", f.n))
}

// Unset returns the paths of the exported fields of value that are zero or empty, such as
// "Activity.Usage.Cost". It looks into pointers and the first element of slices.
func Unset[T any](value T) []string { return unset(reflect.ValueOf(value), "") }

func unset(v reflect.Value, path string) (paths []string) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct && v.Type() != timeType:
		for field, value := range v.Fields() {
			switch {
			case field.Type == timeType && field.Anonymous:
				paths = append(paths, unset(value, path)...)
			case field.IsExported() && path == "":
				paths = append(paths, unset(value, field.Name)...)
			case field.IsExported():
				paths = append(paths, unset(value, path+"."+field.Name)...)
			}
		}
		return paths
	case v.IsZero(), (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		return []string{path}
	case kind == reflect.Pointer, kind == reflect.Interface:
		return unset(v.Elem(), path)
	case kind == reflect.Slice:
		return unset(v.Index(0), path)
	}
	return nil
}
