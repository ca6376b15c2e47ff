package wire

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
)

type example struct {
	Name  string          `json:"name"`
	From  string          `json:"from"`
	Frame json.RawMessage `json:"frame"`
}

func examples(t testing.TB, file string) (all []example) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + file)
	testkit.Must(t, err)
	for line := range bytes.Lines(data) {
		var e example
		testkit.Must(t, json.Unmarshal(line, &e))
		all = append(all, e)
	}
	return all
}

func again[T any](data []byte) ([]byte, error) {
	var value T
	if err := Unmarshal(data, &value); err != nil {
		return nil, err
	}
	return Marshal(value)
}

func payloadCodec(e example, f Frame) func([]byte) ([]byte, error) {
	if f.Method == nil {
		return map[string]func([]byte) ([]byte, error){
			"register": again[Registered], "ok": again[OK], "list": again[Roster], "delegate": again[Admitted],
		}[strings.Split(e.Name, "_")[0]]
	}
	if *f.Method == MethodDelegate && e.From == "hub" {
		return again[Assignment]
	}
	return map[Method]func([]byte) ([]byte, error){
		MethodRegister: again[Register], MethodHeartbeat: again[Heartbeat], MethodListAgents: again[Empty],
		MethodDelegate: again[Delegate], MethodResult: again[Result], MethodCancel: again[Cancel], MethodEvent: again[Event],
	}[*f.Method]
}

func reencode(e example) ([]byte, error) {
	f, err := ParseFrame(e.Frame)
	switch {
	case err != nil:
		return nil, err
	case f.Error != nil:
		return EncodeError(*f.ID, f.Error)
	case f.Params == nil && f.Result == nil:
		return Marshal(f)
	}
	payload, err := payloadCodec(e, f)(append(f.Params, f.Result...))
	switch {
	case err != nil:
		return nil, err
	case f.Method == nil:
		return EncodeResult(*f.ID, Raw(payload))
	case f.ID == nil:
		return EncodeNotification(*f.Method, Raw(payload))
	}
	return EncodeRequest(*f.ID, *f.Method, Raw(payload))
}

func TestExampleFramesRoundTripByteForByte(t *testing.T) {
	for _, e := range examples(t, "hub-frames.jsonl") {
		// v1 reads any offset and writes UTC.
		want := strings.Replace(string(e.Frame), "17:12:00.250+08:00", "09:12:00.250Z", 1)
		if got, err := reencode(e); err != nil || string(got) != want {
			t.Errorf("%s: %v\n got %s\nwant %s", e.Name, err, got, want)
		}
	}
}

func TestExampleSocketLinesRoundTripByteForByte(t *testing.T) {
	for _, e := range examples(t, "socket-lines.jsonl") {
		var got []byte
		if e.From == "client" {
			got = testkit.Value(EncodeSocketRequest(testkit.Value(ParseSocketRequest(e.Frame))))
		} else {
			got = testkit.Value(EncodeSocketReply(testkit.Value(ParseSocketReply(e.Frame))))
		}
		if !bytes.Equal(got, e.Frame) {
			t.Errorf("%s:\n got %s\nwant %s", e.Name, got, e.Frame)
		}
	}
}

func survives[T any](t *testing.T, want T, through func(T) T) {
	t.Helper()
	if unset := fieldguard.Unset(want); unset != nil {
		t.Errorf("%T: the fixture leaves %v at zero", want, unset)
	}
	if diff := cmp.Diff(want, through(want)); diff != "" {
		t.Errorf("%T loses fields:\n%s", want, diff)
	}
}

func roundTrips[T any](t *testing.T) {
	t.Helper()
	survives(t, fieldguard.Full[T](), func(value T) (back T) {
		if err := Unmarshal(testkit.Value(Marshal(value)), &back); err != nil {
			t.Error(err)
		}
		return back
	})
}

func filled[T any](zero T) T {
	value := reflect.New(reflect.TypeOf(zero)).Elem()
	fieldguard.Fill(value)
	full, _ := reflect.TypeAssert[T](value)
	return full
}

func TestEveryFieldRoundTrips(t *testing.T) {
	for _, check := range []func(*testing.T){
		roundTrips[Register], roundTrips[Registered], roundTrips[Heartbeat], roundTrips[Roster],
		roundTrips[Delegate], roundTrips[Admitted], roundTrips[Assignment], roundTrips[Result],
		roundTrips[Cancel], roundTrips[Event], roundTrips[Offer], roundTrips[Identity],
		roundTrips[Readiness], roundTrips[Report], roundTrips[Decision], roundTrips[Watching],
		roundTrips[Changes], roundTrips[Detail], roundTrips[HistoryQuery], roundTrips[HistoryPage],
		roundTrips[Act], roundTrips[Acted], roundTrips[Whole],
	} {
		check(t)
	}
	survives(t, fieldguard.Full[Frame](), func(f Frame) Frame { return testkit.Value(ParseFrame(testkit.Value(Marshal(f)))) })
	for _, zero := range requestTypes {
		survives(t, filled(zero), func(r SocketRequest) SocketRequest {
			return testkit.Value(ParseSocketRequest(testkit.Value(EncodeSocketRequest(r))))
		})
	}
	for _, zero := range replyTypes {
		survives(t, filled(zero), func(r SocketReply) SocketReply {
			return testkit.Value(ParseSocketReply(testkit.Value(EncodeSocketReply(r))))
		})
	}
}
