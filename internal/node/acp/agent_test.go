package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"inflight/internal/node/proc"
	"inflight/internal/testkit/acptest"
	_ "inflight/internal/testkit/seedtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type listener struct {
	update func(Update)
	permit func(context.Context) Verdict
}

func (l listener) Update(u Update) { l.update(u) }

func (l listener) Permit(ctx context.Context, _ Permission) Verdict { return l.permit(ctx) }

func open(t *testing.T, l Listener) *Agent {
	t.Helper()
	command := acptest.Command()
	a, err := Start(Options{Process: proc.Spec{Command: command[0], Args: command[1:], Dir: t.TempDir()}, Listener: l})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	if err := a.Open(t.Context(), Session{}); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestRequestFollowsEveryUpdateBeforeIt(t *testing.T) {
	var said, saidWhenAsked atomic.Int64
	a := open(t, listener{
		update: func(u Update) { said.Add(int64(len(u.Text))) },
		permit: func(context.Context) Verdict {
			saidWhenAsked.Store(said.Load())
			return Verdict{Choice: AllowOnce}
		},
	})
	turn, err := a.Prompt(t.Context(), "@burst 5000\n@ask x")
	if err != nil || turn.Text != "permission: once" || saidWhenAsked.Load() != 5000 {
		t.Errorf("%+v, %v after %d updates", turn, err, saidWhenAsked.Load())
	}
}

func TestAgentMayAnswerAndExitInOneBreath(t *testing.T) {
	for range 30 {
		turn, err := open(t, deaf{}).Prompt(t.Context(), "@reply ok\n"+`@raw {"id":3,"result":{"stopReason":"end_turn"}}`+"\n@reply chatter\n@exit 0")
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
		_, err := open(t, deaf{}).Prompt(ctx, "@raw "+response+"\n@hang")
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
	a := open(t, listener{update: func(Update) {}, permit: func(context.Context) Verdict {
		// Each of our own three calls may have let one more through.
		if n := inside.Add(1); n > maxOpenRequests+3 {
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
			a.follow(Update{Kind: Said, Text: chunk})
		}
		whole, turn := strings.TrimRightFunc(strings.Join(chunks, ""), unicode.IsSpace), a.turn(turnEnd{})
		if turn.TextBytes != len(whole) || !strings.HasPrefix(whole, turn.Text) || len(turn.Text) > MaxTextBytes || len(turn.Text) < min(len(whole), MaxTextBytes-3) {
			t.Errorf("kept %d of %d bytes, counted %d", len(turn.Text), len(whole), turn.TextBytes)
		}
	})
}

// Whatever an agent writes, no notification may reach the SDK's queue, and the gate must not stall.
func FuzzGate(f *testing.F) {
	for _, seed := range []string{
		`{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"\ud83d"}}}}`,
		`{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","content":[{"path":1},null],"rawInput":[],"locations":{}}}}`,
		`{"method":"session/update","params":{"update":{"sessionUpdate":"usage_update","used":-1,"cost":{"amount":1e999}}}}`,
		`{"id":null,"method":"session/update"}`, `{"id":1.0,"result":{}}`, `{"id":1,"error":"no"}`, `{"id":"x","method":"y"}`, "null\r\n\n{",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		g := newGate(strings.NewReader(output), deaf{})
		g.expect()
		g.release()
		passed, err := io.ReadAll(g)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(passed)) {
			var m struct {
				ID     *json.RawMessage
				Method string
				Error  *sdk.RequestError
			}
			if err := json.Unmarshal([]byte(line), &m); err != nil || m.ID == nil && m.Method != methodWithdraw {
				t.Errorf("passed %q: %v", line, err)
			}
		}
		if turn := g.lastAnswer().turn(turnEnd{}); len(turn.Text) > turn.TextBytes {
			t.Errorf("%+v", turn)
		}
	})
}
