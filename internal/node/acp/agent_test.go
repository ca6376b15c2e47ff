package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/sourcegraph/jsonrpc2"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"inflight/internal/node/proc"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type listener struct {
	nopListener
	update func(acpupdate.Update)
	permit func(context.Context) Verdict
}

func (l listener) Update(u acpupdate.Update) { l.update(u) }

func (l listener) Permit(ctx context.Context, _ Permission) func() Verdict {
	return func() Verdict { return l.permit(ctx) }
}

func open(t *testing.T, l Listener) *Agent {
	t.Helper()
	return openWith(t, l, Session{})
}

func openWith(t *testing.T, l Listener, s Session, agentFlags ...string) *Agent {
	t.Helper()
	command := acptest.Command(agentFlags...)
	a := New(Options{Process: proc.Spec{Command: command[0], Args: command[1:], Dir: t.TempDir()}, Listener: l})
	t.Cleanup(func() { a.Close() })
	testkit.Must(t, a.Open(t.Context(), s))
	return a
}

func TestRequestFollowsEveryUpdateBeforeIt(t *testing.T) {
	var said, saidWhenAsked atomic.Int64
	a := open(t, listener{
		update: func(u acpupdate.Update) { said.Add(int64(len(u.Text))) },
		permit: func(context.Context) Verdict {
			saidWhenAsked.Store(said.Load())
			return Verdict{Choice: Allow}
		},
	})
	turn, err := a.Prompt(t.Context(), "@burst 5000\n@ask x")
	if err != nil || turn.Text != "permission: once" || saidWhenAsked.Load() != 5000 {
		t.Errorf("%+v, %v after %d updates", turn, err, saidWhenAsked.Load())
	}
}

func TestAgentMayAnswerAndExitInOneBreath(t *testing.T) {
	for range 10 {
		turn, err := open(t, nopListener{}).Prompt(t.Context(), "@reply ok\n"+`@raw {"id":3,"result":{"stopReason":"end_turn"}}`+"\n@exit 0")
		if err != nil || turn.Text != "ok" {
			t.Fatalf("%+v, %v", turn, err)
		}
	}
}

func TestSloppyResponseIsNotWaitedFor(t *testing.T) {
	for response, failure := range map[string]string{
		`{"id":"3","result":{}}`:                                       "",
		`{"jsonrpc":2.0,"id":3,"result":null,"error":null}`:            "",
		`{"id":3,"error":"quota exceeded"}`:                            "quota exceeded",
		`{"id":3,"error":{"code":"rate_limit","message":"try later"}}`: "try later",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		_, err := open(t, nopListener{}).Prompt(ctx, "@raw "+response+"\n@hang")
		cancel()
		if (err == nil) != (failure == "") || err != nil && !strings.Contains(err.Error(), failure) {
			t.Errorf("%s: %v", response, err)
		}
	}
}

func TestFloodOfRequestsIsHeldUpAndAllAnswered(t *testing.T) {
	const flood = 500
	var inside, served atomic.Int64
	full, done := make(chan struct{}), make(chan struct{})
	a := open(t, listener{update: func(acpupdate.Update) {}, permit: func(context.Context) Verdict {
		if n := inside.Add(1); n > maxOpenRequests {
			t.Errorf("%d requests at once", n)
		}
		switch served.Add(1) {
		case maxOpenRequests:
			close(full)
		case flood:
			close(done)
		}
		<-full
		inside.Add(-1)
		return Verdict{}
	}})
	var prompt strings.Builder
	for i := range flood {
		fmt.Fprintf(&prompt, `@raw {"id":%d,"method":"session/request_permission","params":{}}`+"\n", i)
	}
	if _, err := a.Prompt(t.Context(), prompt.String()); err != nil {
		t.Fatal(err)
	}
	<-done
}

func TestAnswerDoesNotDependOnHowItIsChunked(t *testing.T) {
	big := strings.Repeat("é", MaxTextBytes/5)
	rapid.Check(t, func(t *rapid.T) {
		chunks := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", " ", "\n", "b\u3000", "審", big}), 0, 12).Draw(t, "chunks")
		var a answer
		for _, chunk := range chunks {
			a.follow(acpupdate.Update{Kind: acpupdate.Said, Text: chunk})
		}
		whole, turn := strings.TrimRightFunc(strings.Join(chunks, ""), unicode.IsSpace), a.turn()
		if turn.TextBytes != len(whole) || !strings.HasPrefix(whole, turn.Text) || len(turn.Text) > MaxTextBytes || len(turn.Text) < min(len(whole), MaxTextBytes-3) {
			t.Errorf("kept %d of %d bytes, counted %d", len(turn.Text), len(whole), turn.TextBytes)
		}
	})
}

// Whatever an agent writes, the stream yields only frames that the connection takes, and reads to the end.
func FuzzStream(f *testing.F) {
	for _, seed := range []string{
		`{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"\ud83d"}}}}`,
		`{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","content":[{"path":1},null],"rawInput":[],"locations":{}}}}`,
		`{"method":"session/update","params":{"update":{"sessionUpdate":"usage_update","used":-1,"cost":{"amount":1e999}}}}`,
		`{"id":null,"method":"session/update"}`, `{"id":1.0,"result":{}}`, `{"id":1,"error":"no"}`, `{"id":"x","method":"y"}`, "null\r\n\n{",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		var said answer
		frames := newStream(nil, strings.NewReader(output))
		handler := jsonrpc2.HandlerWithError(func(_ context.Context, _ *jsonrpc2.Conn, _ *jsonrpc2.Request) (any, error) {
			var params struct{ Update json.RawMessage }
			if json.Unmarshal(frames.params, &params) == nil {
				said.follow(acpupdate.Parse(wire.Raw(params.Update)))
			}
			return nil, nil
		})
		<-jsonrpc2.NewConn(t.Context(), frames, handler, jsonrpc2.SetLogger(log.New(io.Discard, "", 0))).DisconnectNotify()
		if turn := said.turn(); frames.lines.Scan() || len(turn.Text) > turn.TextBytes {
			t.Errorf("stopped at %q with %+v", frames.lines.Text(), turn)
		}
	})
}

type modeListener struct {
	nopListener
	heard chan Control
}

func (l modeListener) Control(c Control) { l.heard <- c }

// Work that is cancelled while its session opens would keep the starting mode for good, as "not enforced".
func TestTheModeThatASessionStartsInIsNotReported(t *testing.T) {
	l := modeListener{heard: make(chan Control, 8)}
	openWith(t, l, Session{MustAsk: true}, acptest.HasModes, acptest.NoConfigOptions, acptest.Named+"gemini-cli")
	if len(l.heard) == 0 {
		t.Fatal("no mode was reported")
	}
	if first := <-l.heard; first != (Control{Mode: "default", Asks: true}) {
		t.Errorf("the first report is %+v", first)
	}
}
