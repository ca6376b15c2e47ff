package wire

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	_ "inflight/internal/testkit/seedtest"
)

func TestUnmarshalReadsAsOpenABDoes(t *testing.T) {
	const head = `{"protocol_version":1,"namespace":"n","name":"a","type":"worker"`
	for tail, want := range map[string]string{
		`,"instance_id":"i"}`:                             "",
		`,"instance_\u0069d":"i","new":[{"x":null}]}`:     "",
		`,"instance_id":"i","features":null}`:             "",
		`}`:                                               "missing field `instance_id`",
		`,"Instance_ID":"i"}`:                             "missing field `instance_id`",
		`,"instance_id":null}`:                            "`instance_id` is null",
		`,"instance_id":7}`:                               "`instance_id` has the wrong type",
		`,"instance_id":"i","labels":null}`:               "`labels` is null",
		`,"instance_id":"i","labels":{"k":null}}`:         `label "k" is null`,
		`,"instance_id":"i","max_delegated_sessions":-1}`: "max_delegated_sessions",
		`,"instance_id":"i"} x`:                           "after the JSON object",
	} {
		err := Unmarshal([]byte(head+tail), new(Register))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", tail, err, want)
		}
	}
}

func TestParseFrameRefusesIDsThatAreNotUnsigned(t *testing.T) {
	for _, frame := range []string{`{"id":"1"}`, `{"id":-1}`, `{"id":1.5}`, `[]`, `{"id":1`, ``} {
		if _, err := ParseFrame([]byte(frame)); err == nil {
			t.Errorf("%s was accepted", frame)
		}
	}
}

func TestMarshalWritesNoNullAndNoHTMLEscapes(t *testing.T) {
	got := string(testkit.Value(Marshal(RosterAgent{Name: "<a&b>\xff", Type: Worker})))
	want := `{"name":"<a&b>�","type":"worker","instance_id":"","labels":{},"active_sessions":0,"max_delegated_sessions":0}`
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestRawPayloadsKeepTheirBytes(t *testing.T) {
	document := Raw("{\n  \"a\": \"<\\u0041>\"\n}")
	testkit.Same(t, testkit.Value(ParseFrame(testkit.Value(EncodeResult(1, document)))).Result, document)
	testkit.Same(t, string(testkit.Value(EncodeRequest(0, "m", document))), `{"jsonrpc":"2.0","id":0,"method":"m","params":`+string(document)+`}`)
	testkit.Same(t, string(testkit.Value(EncodeNotification("m", document))), `{"jsonrpc":"2.0","method":"m","params":`+string(document)+`}`)
}

func TestAFailedEncodingGivesNoPartOfAFrame(t *testing.T) {
	if frame, err := EncodeRequest(1, "m", []Raw{Raw("{")}); frame != nil || err == nil {
		t.Errorf("got %q, %v", frame, err)
	}
}

func TestSpawnNeedsADeadline(t *testing.T) {
	const spawn = `{"op":"spawn","delegation_id":"d","target":{"name":"a"},"prompt":"p"`
	if _, err := ParseSocketRequest([]byte(spawn + `}`)); err == nil {
		t.Error("a spawn with no deadline_secs parsed")
	}
	if _, err := ParseSocketRequest([]byte(spawn + `,"deadline_secs":0}`)); err != nil {
		t.Errorf("0 belongs to the range check: %v", err)
	}
}

func TestTruncate(t *testing.T) {
	text := "Checked 12 files, found 3 naïvé" + strings.Repeat("x", 287)
	if got, want := Truncate(text, 80), "Checked 12 files, found 3 naïv\n…[truncated by control plane: 320 bytes total]"; got != want {
		t.Errorf("got %q", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		text, limit := rapid.String().Draw(t, "text"), rapid.IntRange(0, 90).Draw(t, "limit")
		got := Truncate(text, limit)
		if len(got) > limit || !utf8.ValidString(got) || len(text) <= limit && got != text {
			t.Fatalf("got %q", got)
		}
	})
}

func TestFingerprintIsPinned(t *testing.T) {
	// The first 12 bytes of the SHA-256 of {"target":{"name":"builder"},"prompt":"Compile."}
	if got := (Request{Target: ByName("builder"), Prompt: "Compile."}).Fingerprint(); got != "ad398057def58a0d58df76a0" {
		t.Errorf("got %s", got)
	}
}

func TestFingerprintCoversEveryAuthoredField(t *testing.T) {
	full := fieldguard.Full[Request]()
	for _, field := range reflect.VisibleFields(reflect.TypeOf(full)) {
		without := full
		reflect.ValueOf(&without).Elem().FieldByIndex(field.Index).SetZero()
		if without.Fingerprint() == full.Fingerprint() {
			t.Errorf("%s does not count", field.Name)
		}
	}
}

func FuzzFrame(f *testing.F) {
	for _, e := range examples(f, "hub-frames.jsonl") {
		f.Add([]byte(e.Frame))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := ParseFrame(data)
		if err != nil {
			return
		}
		for _, codec := range []func([]byte) ([]byte, error){
			again[Register], again[Delegate], again[Result], again[Event], again[Report], again[Changes], again[Act],
		} {
			isStable(t, frame.Params, codec)
		}
	})
}

func FuzzSocketLine(f *testing.F) {
	for _, e := range examples(f, "socket-lines.jsonl") {
		f.Add([]byte(e.Frame))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		isStable(t, line, func(line []byte) ([]byte, error) {
			request, err := ParseSocketRequest(line)
			if spawn, ok := request.(SpawnOp); err != nil || ok && spawn.DeadlineSecs == 0 {
				return nil, ErrorReply{Message: "not a request that can be sent on"}
			}
			return EncodeSocketRequest(request)
		})
		isStable(t, line, func(line []byte) ([]byte, error) {
			reply, err := ParseSocketReply(line)
			if err != nil {
				return nil, err
			}
			return EncodeSocketReply(reply)
		})
	})
}

// isStable checks that whatever we accept and write, we read again and write the same.
func isStable(t *testing.T, data []byte, codec func([]byte) ([]byte, error)) {
	t.Helper()
	once, err := codec(data)
	if err != nil {
		return
	}
	if twice, err := codec(once); err != nil || string(twice) != string(once) {
		t.Fatalf("%s became %s (%v)", once, twice, err)
	}
}
