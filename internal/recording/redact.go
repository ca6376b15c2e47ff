package recording

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"reflect"

	"inflight/model"
	"inflight/model/wire"
)

const placeholder = "[redacted]"

// treatment is what redaction does to a text.
type treatment int

const (
	remove   treatment = iota // the default for a text that no table below lists
	keep                      // a name or a state, without which a replay would say nothing
	disguise                  // equal texts stay equal, so that a loop still shows as one
	reason                    // kept when it is one of the hub's own words
)

// typeTreatments covers every field of these types.
var typeTreatments = map[reflect.Type]treatment{
	reflect.TypeFor[model.LinkState]():    keep,
	reflect.TypeFor[wire.ActKind]():       keep,
	reflect.TypeFor[wire.AgentID]():       keep,
	reflect.TypeFor[wire.AgentName]():     keep,
	reflect.TypeFor[wire.AgentType]():     keep,
	reflect.TypeFor[wire.BootID]():        keep,
	reflect.TypeFor[wire.DelegationID]():  keep,
	reflect.TypeFor[wire.Delivery]():      keep,
	reflect.TypeFor[wire.InputType]():     keep,
	reflect.TypeFor[wire.ErrorKind]():     keep,
	reflect.TypeFor[wire.EventKind]():     keep,
	reflect.TypeFor[wire.Feature]():       keep,
	reflect.TypeFor[wire.InstanceID]():    keep,
	reflect.TypeFor[wire.Labels]():        keep,
	reflect.TypeFor[wire.LocationName]():  keep,
	reflect.TypeFor[wire.LocationState](): keep,
	reflect.TypeFor[wire.Mode]():          keep,
	reflect.TypeFor[wire.Permissions]():   keep,
	reflect.TypeFor[wire.ProcessState]():  keep,
	reflect.TypeFor[wire.StopReason]():    keep,
	reflect.TypeFor[wire.Namespace]():     keep,
	reflect.TypeFor[wire.Phase]():         keep,
	reflect.TypeFor[wire.PluginKind]():    keep,
	reflect.TypeFor[wire.PluginName]():    keep,
	reflect.TypeFor[wire.PluginState]():   keep,
	reflect.TypeFor[wire.ProfileName]():   keep,
	reflect.TypeFor[wire.RequestID]():     keep,
	reflect.TypeFor[wire.State]():         keep,
	reflect.TypeFor[wire.Status]():        keep,
	reflect.TypeFor[wire.StepStatus]():    keep,
	reflect.TypeFor[wire.Stop]():          keep,
	reflect.TypeFor[wire.ToolKind]():      keep,
	reflect.TypeFor[wire.Fingerprint]():   disguise, // a plain hash would confirm a guess at the prompt
}

// fieldName is a field and the struct that declares it.
type fieldName struct{ owner, field string }

// fieldTreatments covers the plain strings.
var fieldTreatments = map[fieldName]treatment{
	{"Activity", "WaitingOn"}:     keep, // a count and a plugin's name
	{"Contributed", "Env"}:        keep, // names only
	{"Contributed", "MCPServers"}: keep,
	{"Link", "Version"}:           keep,
	{"Money", "Currency"}:         keep,
	{"Usage", "Currency"}:         keep,
	{"Watching", "Version"}:       keep,
	{"Event", "Reason"}:           reason,
	{"Note", "Text"}:              reason,
}

type redactor struct{ salt []byte } // random, and never written

func newRedactor() *redactor { return &redactor{[]byte(rand.Text())} }

// change returns a redacted copy. The original is on screen, and is not touched.
func (r *redactor) change(c model.Change) model.Change {
	c.Restore = nil
	r.walk(reflect.ValueOf(&c).Elem(), remove)
	return c
}

// walk redacts v in place, after replacing whatever it shares with a copy.
func (r *redactor) walk(v reflect.Value, how treatment) {
	if byType, listed := typeTreatments[v.Type()]; listed {
		how = byType
	}
	if how == keep || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(r.text(v.String(), how))
	case reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		v.Set(copied)
		r.walk(copied.Elem(), how)
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			v.SetZero()
			return
		}
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			r.walk(v.Index(i), how)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if value.CanSet() {
				r.walk(value, fieldTreatments[fieldName{v.Type().Name(), field.Name}])
			}
		}
	case reflect.Map, reflect.Interface:
		v.SetZero()
	}
}

func (r *redactor) text(text string, how treatment) string {
	switch {
	case how == reason && (text == wire.ReasonDisconnect || text == wire.ReasonLeaseExpired):
		return text
	case how == disguise:
		mac := hmac.New(sha256.New, r.salt)
		mac.Write([]byte(text))
		return fmt.Sprintf("[redacted %x]", mac.Sum(nil)[:8])
	}
	return placeholder
}
