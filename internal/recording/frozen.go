package recording

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"io"
	"math"
	"reflect"
	"time"
	"unsafe"

	"inflight/model"
)

// frozen is a fleet packed into a small part of the memory that a clone takes, which is what lets a
// day's recording have checkpoints close together. It never leaves the process and has no format to keep.
// The packing goes by reflection, so that it misses no field that the model gains.
type frozen []byte

// freeze takes a clone, which no one else may change meanwhile.
func freeze(fleet *model.Fleet) frozen {
	p := packer{seen: map[string]int{}}
	p.pack(reflect.ValueOf(fleet).Elem())
	var out bytes.Buffer
	deflate, _ := flate.NewWriter(&out, flate.BestSpeed) // none of this can fail in memory
	_, _ = deflate.Write(p.out)
	_ = deflate.Close()
	return bytes.Clone(out.Bytes())
}

func (f frozen) thaw() *model.Fleet {
	packed, _ := io.ReadAll(flate.NewReader(bytes.NewReader(f))) // it is what freeze made
	fleet := model.New()
	(&unpacker{in: packed}).unpack(reflect.ValueOf(fleet).Elem())
	return fleet
}

var timeType = reflect.TypeFor[time.Time]()

// opened lifts reflection's ban on an unexported field. The address and the type are reflection's own,
// so every write is still checked against the field's type.
func opened(v reflect.Value) reflect.Value {
	if v.CanSet() {
		return v
	}
	return reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
}

type packer struct {
	out  []byte
	seen map[string]int
}

func (p *packer) number(n uint64) { p.out = binary.AppendUvarint(p.out, n) }

// pack writes 0 for a zero value, and anything else with a first number above 0.
func (p *packer) pack(v reflect.Value) {
	if v.IsZero() {
		p.number(0)
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		p.number(1)
	case v.CanInt():
		p.number(uint64(v.Int()))
	case v.CanUint():
		p.number(v.Uint())
	case v.CanFloat():
		p.number(math.Float64bits(v.Float()))
	case kind == reflect.String:
		p.text(v.String())
	case kind == reflect.Pointer:
		p.number(1)
		p.pack(v.Elem())
	case kind == reflect.Slice, kind == reflect.Array:
		p.number(uint64(v.Len()) + 1)
		for i := range v.Len() {
			p.pack(v.Index(i))
		}
	case kind == reflect.Map:
		p.number(uint64(v.Len()) + 1)
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		for entries := v.MapRange(); entries.Next(); {
			key.SetIterKey(entries)
			value.SetIterValue(entries)
			p.pack(key)
			p.pack(value)
		}
	case v.Type() == timeType:
		t, _ := reflect.TypeAssert[time.Time](v)
		p.number(uint64(t.Nanosecond()) + 1)
		p.number(uint64(t.Unix()))
	default: // a struct: a test holds a Fleet to plain data
		p.number(1)
		for i := range v.NumField() { //nolint:modernize // Fields also describes each field, which is slow
			p.pack(opened(v.Field(i)))
		}
	}
}

// text writes each text once: 1, its length and itself. After that it is its number, from 2.
func (p *packer) text(s string) {
	if n, ok := p.seen[s]; ok {
		p.number(uint64(n) + 2)
		return
	}
	p.seen[s] = len(p.seen)
	p.number(1)
	p.number(uint64(len(s)))
	p.out = append(p.out, s...)
}

type unpacker struct {
	in   []byte
	seen []string
}

func (u *unpacker) number() uint64 {
	n, size := binary.Uvarint(u.in)
	u.in = u.in[size:]
	return n
}

// unpack fills a value that is zero.
func (u *unpacker) unpack(v reflect.Value) {
	n := u.number()
	if n == 0 {
		return
	}
	switch v = opened(v); {
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(n)
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(n))
	case v.Kind() == reflect.String:
		v.SetString(u.text(n))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		u.unpack(v.Elem())
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), int(n-1), int(n-1)))
		}
		for i := range v.Len() {
			u.unpack(v.Index(i))
		}
	case v.Kind() == reflect.Map:
		u.entries(v, int(n-1))
	case v.Type() == timeType:
		t, _ := reflect.TypeAssert[*time.Time](v.Addr())
		*t = time.Unix(int64(u.number()), int64(n-1)).UTC()
	default:
		for i := range v.NumField() { //nolint:modernize // Fields also describes each field, which is slow
			u.unpack(v.Field(i))
		}
	}
}

func (u *unpacker) entries(v reflect.Value, count int) {
	v.Set(reflect.MakeMapWithSize(v.Type(), count))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for range count {
		key.SetZero()
		value.SetZero()
		u.unpack(key)
		u.unpack(value)
		v.SetMapIndex(key, value)
	}
}

func (u *unpacker) text(n uint64) string {
	if n > 1 {
		return u.seen[n-2]
	}
	length := u.number()
	u.seen = append(u.seen, string(u.in[:length]))
	u.in = u.in[length:]
	return u.seen[len(u.seen)-1]
}
