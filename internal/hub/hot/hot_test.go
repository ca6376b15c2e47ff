package hot

import (
	"reflect"
	"testing"
	"unicode/utf8"

	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

const (
	head     = `{"jsonrpc":"2.0","id":4,`
	delegate = head + `"method":"cp/delegate","params":{"delegation_id":"a","deadline":"2027-03-04T17:12:00.250+08:00",`
	result   = head + `"method":"cp/delegate_result","params":{"delegation_id":"a","admission":1,`
)

var examples = map[string]Kind{
	head + `"result":{"ok":true}}`:                                                               Answer,
	delegate + `"target":{"name":"w"},"prompt":"a\n\"b\" \ud83d\ude00 é\\"}}`:                    Delegate,
	delegate + ` "target": {"labels": {"a": "", "b": "2"}}, "prompt": "", "deadline_secs": 3}} `: Delegate,
	delegate + `"target":{"labels":{}},"prompt":""}}`:                                            Delegate,
	result + `"status":"failed","result":"","error":"no"}}`:                                      Result,

	delegate + `"target":{"labels":{"a":"1","a":"2"}},"prompt":""}}`:   Other,
	delegate + `"target":{"name":null},"prompt":""}}`:                  Other,
	delegate + `"target":{"name":"w"},"prompt":"\ud83d"}}`:             Other,
	delegate + `"target":{"name":"w"},"prompt":"","profile":"p"}}`:     Other,
	delegate + `"target":{"name":"w"}}}`:                               Other,
	delegate + `"target":{"name":"w"},"prompt":"\`:                     Other,
	result + `"status":"lost"}}`:                                       Other,
	result + `"status":"failed","admission":2}}`:                       Other,
	result + `"status":"failed",}}`:                                    Other,
	result + `"status":"failed"}}x`:                                    Other,
	head + `"method":"cp/delegate","result":{"ok":true}}`:              Other,
	`{"jsonrpc":"2.0","id":04,"result":{"ok":true}}`:                   Other,
	`{"jsonrpc":"2.0","id":1.5,"result":{"ok":true}}`:                  Other,
	`{"jsonrpc":"2.0","id":18446744073709551616,"result":{"ok":true}}`: Other,
}

func TestParseTakesOnlyThePlainFrames(t *testing.T) {
	for message, want := range examples {
		if got := Parse([]byte(message), new(Call)); got != want {
			t.Errorf("%s: kind %d, want %d", message, got, want)
		}
	}
}

func FuzzParseAgreesWithWire(f *testing.F) {
	for message := range examples {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var got, want Call
		kind := Parse(message, &got)
		if kind == Other || !utf8.Valid(message) {
			return
		}
		frame, err := wire.ParseFrame(message)
		if err != nil || frame.ID == nil || frame.Version != wire.Version || (frame.Method == nil) != (kind == Answer) {
			t.Fatalf("took as kind %d what wire reads as %+v, %v", kind, frame, err)
		}
		switch want.ID = *frame.ID; {
		case kind == Delegate && *frame.Method == wire.MethodDelegate:
			err = wire.Unmarshal(frame.Params, &want.Delegate)
		case kind == Result && *frame.Method == wire.MethodResult:
			err = wire.Unmarshal(frame.Params, &want.Result)
		case kind != Answer:
			t.Fatalf("took %s as kind %d", *frame.Method, kind)
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v, %v", got, want, err)
		}
	})
}

func FuzzAppendAgreesWithWire(f *testing.F) {
	for _, text := range []string{"", "plain <&>", "a\n\"b\"\\\x01\x7f\u2028", "bad \xff\xc3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		check := func(got []byte) func([]byte, error) {
			return func(want []byte, _ error) {
				if string(got) != string(want) {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
			}
		}
		attempt := wire.Attempt{DelegationID: wire.DelegationID(text)}
		check(AppendOK(nil, 7))(wire.EncodeResult(7, wire.OK{OK: true}))
		for _, p := range []wire.Admitted{fieldguard.Full[wire.Admitted](), {Attempt: attempt}} {
			check(AppendAdmitted(nil, 7, &p))(wire.EncodeResult(7, p))
		}
		for _, p := range []wire.Assignment{fieldguard.Full[wire.Assignment](), {Prompt: text}, {Chain: []wire.AgentID{"a", wire.AgentID(text)}}} {
			check(AppendAssignment(nil, 7, &p))(wire.EncodeRequest(7, wire.MethodDelegate, p))
		}
		for _, p := range []wire.Result{fieldguard.Full[wire.Result](), {Attempt: attempt}, {Outcome: wire.Outcome{Result: &text, Error: &text}}} {
			check(AppendResult(nil, 7, &p))(wire.EncodeRequest(7, wire.MethodResult, p))
		}
	})
}
