package recording

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model"
	"inflight/model/wire"
)

// everyChange is one change of each kind, with every field set.
func everyChange() (changes []model.Change) {
	full := fieldguard.Full[model.Change]()
	full.Restore, full.Link.URL = nil, "wss://hub.example/cp"
	for field, value := range reflect.ValueOf(full).Fields() {
		if field.Type.Kind() == reflect.Pointer && !value.IsNil() {
			change := model.Change{At: full.At}
			reflect.ValueOf(&change).Elem().FieldByIndex(field.Index).Set(value)
			changes = append(changes, change)
		}
	}
	return changes
}

// content lists the texts that redaction removes. It removes an unlisted one too; the list is here
// so that someone decides about each new field.
var content = []string{
	"Act.Reason", "Act.User", "Activity.Branch", "Activity.Said", "Activity.StderrLine", "Activity.Tool", "Actor.Reason", "Actor.User",
	"Addressed.User", "AgentCheck.Error", "AgentCheck.Fix", "AgentCheck.Name", "AgentCheck.Version", "Delegation.Asks", "Delegation.Conclusion",
	"Delegation.Summary", "Detail.Error", "Detail.Prompt", "Detail.Result", "Event.Error", "Event.PromptExcerpt",
	"Event.ResultExcerpt", "Field.Name", "Field.Value", "HistoryHealth.ActiveHub", "HistoryHealth.Error", "Hold.Command", "Hold.Diff", "Hold.Input",
	"Hold.Text", "HubStatus.ConfigError", "HubStatus.NotifyError", "Input.Default", "Input.Description", "Input.Key", "Input.Title", "Link.Cause", "Link.Fix", "Link.URL", "Loop.Calls",
	"Message.Text", "Option.Description", "Option.Title", "Option.Value", "Overlap.Path", "PlanStep.Text", "Plugin.Error", "Progress.Output",
	"Progress.Stderr", "ToolCall.Paths", "ToolCall.Title",
}

// texts visits every value that can hold text.
func texts(v reflect.Value, in fieldName, visit func(fieldName, reflect.Value)) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time](), v.Type() == reflect.TypeFor[*model.Fleet]():
	case kind == reflect.String, kind == reflect.Map, kind == reflect.Interface, kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		visit(in, v)
	case kind == reflect.Pointer && !v.IsNil():
		texts(v.Elem(), in, visit)
	case kind == reflect.Slice, kind == reflect.Array:
		for i := range v.Len() {
			texts(v.Index(i), in, visit)
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			texts(value, fieldName{v.Type().Name(), field.Name}, visit)
		}
	}
}

func TestEveryTextIsRedactedOrListedAsSafe(t *testing.T) {
	original, redacted := everyChange(), everyChange()
	shared := slices.Clone(redacted)
	for i := range redacted {
		redacted[i] = newRedactor().change(redacted[i])
	}
	testkit.Same(t, shared, original) // what is on screen was not touched

	var before []any
	texts(reflect.ValueOf(original), fieldName{}, func(_ fieldName, v reflect.Value) { before = append(before, v.Interface()) })
	removed, unusedTypes, unusedFields := map[string]bool{}, maps.Clone(typeTreatments), maps.Clone(fieldTreatments)
	texts(reflect.ValueOf(redacted), fieldName{}, func(in fieldName, v reflect.Value) {
		how, listed := typeTreatments[v.Type()]
		if !listed {
			how, listed = fieldTreatments[in]
		}
		if !listed {
			removed[in.owner+"."+in.field] = true
		}
		delete(unusedTypes, v.Type())
		delete(unusedFields, in)
		if kept := reflect.DeepEqual(before[0], v.Interface()); kept != (how == keep) || !kept && !strings.HasPrefix(v.String(), "[redacted") {
			t.Errorf("%v was %q and is %q", in, before[0], v)
		}
		before = before[1:]
	})
	testkit.Same(t, slices.Sorted(maps.Keys(removed)), content)
	if len(unusedTypes)+len(unusedFields) > 0 {
		t.Errorf("no change holds %v or %v", unusedTypes, unusedFields)
	}
}

func TestARedactedRecordingTellsTheSameStoryWithoutItsTexts(t *testing.T) {
	causes := map[model.Cause]bool{}
	for _, stock := range []bool{false, true} {
		source := newSession(3, stock, 10*time.Second)
		changes := source.take(600)
		plain, redacted := record(t, changes, source.now, false), record(t, changes, source.now, true)
		testkit.Same(t, bytes.Contains(plain, []byte("PRIVATE")), true)
		testkit.Same(t, bytes.Contains(redacted, []byte("PRIVATE")) || bytes.Contains(redacted, []byte("/srv")), false)
		s := replay(t, redacted)
		testkit.Same(t, s.Redacted(), true)
		for i := 0; i < len(changes); i += 20 {
			s.Seek(changes[i].At.Time)
			s.next()
			want, got := liveAt(changes, changes[i].At.Time), viewOf(s.fleet)
			testkit.Same(t, got.Counts, want.Counts)
			for j, row := range want.Delegations {
				testkit.Same(t, [3]any{got.Delegations[j].Ref, got.Delegations[j].State, got.Delegations[j].Cause}, [3]any{row.Ref, row.State, row.Cause})
				causes[row.Cause] = true
			}
		}
	}
	testkit.Same(t, causes[model.CauseLooping], true)
}

func TestWhyAnAgentLeftIsKept(t *testing.T) {
	event := &wire.Event{Reason: new(wire.ReasonLeaseExpired)}
	testkit.Same(t, newRedactor().change(model.Change{Event: event}).Event, event)
}
