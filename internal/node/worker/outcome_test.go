package worker

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/peertest"
	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

func chunk(fields string) string {
	return rawUpdate(`"sessionUpdate":"agent_message_chunk",` + fields)
}

func message(id, text string) string {
	return chunk(`"messageId":"` + id + `","content":{"type":"text","text":"` + text + `"}`)
}

func TestResultIsTheAnswerAndNothingElse(t *testing.T) {
	t.Parallel()
	const endTurn = `@raw {"id":3,"result":{"stopReason":"end_turn"}}`
	titled := strconv.Quote("\x1b]0;a {title}\a\x1b[0m" + strings.TrimPrefix(message("", "found"), "@raw "))
	for name, c := range map[string]struct{ prompt, want string }{
		"chunks":                            {"@reply \" one \"\n@reply \"two \\n\"\n@reply \"\\t\"", " one two"},
		"commentary":                        {"@reply thinking\n@tool read x\n@reply answer", "answer"},
		"a last tool call":                  {"@reply thinking\n@tool read x\n@reply answer\n@tool edit notes\n@reply \"\\n\"", "answer"},
		"a call that ends inside a message": {message("1", "do ") + "\n@tool read x\n" + message("1", "not"), "do not"},
		"a chunk after the response":        {"@reply \"safe to \"\n" + endTurn + "\n@reply \"delete: nothing\"\n@exit 0", "safe to delete: nothing"},
		"a model call that is retried":      {"@reply \"It is sa\"\n" + chunk(`"content":{"text":"It is not safe"},"_meta":{"retry":true,"reset":true}`), "It is not safe"},
		"two messages":                      {message("1", "one") + "\n" + message("2", "two") + "\n" + message("2", "!"), "one\n\ntwo!"},
		"another session":                   {"@reply ours\n" + strings.Replace(message("", "theirs"), "session-1", "other", 1), "ours"},
		"other types of content": {
			chunk(`"content":{"type":"resource_link","name":"r","uri":"file:///r"}`) + "\n" + chunk(`"content":{"type":"resource","resource":{"text":" text "}}`) +
				"\n" + chunk(`"content":{"type":"image","mimeType":"image/png","data":"AAAA"}`),
			"[r](file:///r) text [image image/png]",
		},
		"escapes before a frame":    {"@raw " + titled, "found"},
		"lines that are not frames": {"@raw Debugger attached.\n@raw [1]\n@raw {\n@raw {\"id\":3}\n@reply fine", "fine"},
		"only a tool call":          {"@tool read x\n@empty", noResponse},
		"nothing":                   {"@stop end_turn", noResponse},
		"text and no tokens":        {"@reply text\n@empty", "text"},
		"markup":                    {"@reply [[reply_to:1]] | a |", "[[reply_to:1]] | a |"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := newRig(t).run(c.prompt); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOnlyANormalEndingIsCompleted(t *testing.T) {
	t.Parallel()
	modelFailed := rawUpdate(`"sessionUpdate":"session_info_update","_meta":{"codex":{"threadStatus":{"type":"systemError"}}}`)
	for _, c := range []struct {
		prompt string
		reason wire.StopReason
		kind   wire.ErrorKind
		says   []string
	}{
		{"@stop refusal", "refusal", wire.ErrorRefused, []string{"declined"}},
		{"@stop max_tokens", "max_tokens", wire.ErrorCutOff, []string{"max_tokens"}},
		{"@stop max_turn_requests", "max_turn_requests", wire.ErrorCutOff, []string{"model calls"}},
		{"@stop cancelled", "cancelled", wire.ErrorInterrupted, []string{"its own turn"}},
		{"@stop error", "error", wire.ErrorAgent, []string{"stop reason error"}},
		{`@raw {"id":3,"result":{}}` + "\n@hang", "", wire.ErrorAgent, []string{"not given"}},
		{modelFailed, "error", wire.ErrorModel, []string{"the model failed: partial"}},
		{"@fail Internal error: model overloaded", "error", wire.ErrorAgent, []string{"agent_error: model overloaded", "-32603"}},
		{"@fail Invalid API key", "error", wire.ErrorNeedsLogin, []string{"Fix: log in"}},
		{"@stderr out of memory\n@raw core dumped\n@exit 3", "", wire.ErrorAgent, []string{"exit status 3", "out of memory", "core dumped"}},
		{"@exit 0", "", wire.ErrorAgent, []string{"exited", "exit status 0"}},
		{"@detach holds-stdout\n@exit 4", "", wire.ErrorAgent, []string{"exit status 4"}},
		{"@run kill -9 $PPID\n@hang", "", wire.ErrorAgent, []string{"signal: killed"}},
		{"@repeat 34000000 x\n@reply more", "", wire.ErrorAgent, []string{"a line of more than 32 MiB"}},
	} {
		t.Run(wire.Clip(c.prompt, 24), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			a := r.assign("d", "@reply partial", c.prompt)
			r.expect(a, wire.Failed, append(c.says, string(c.kind)+": ")...)
			result := peertest.All[wire.Result](r.hub, wire.MethodResult)[0]
			if reason := r.final(a).StopReason; result.ErrorKind != c.kind || wire.Text(result.Result) != "partial" || reason != c.reason {
				t.Errorf("kind %q, stop reason %q, result %q", result.ErrorKind, reason, wire.Text(result.Result))
			}
		})
	}
	r := newRig(t)
	r.expect(r.assign("d", `@reply " \n"`, "@empty"), wire.Failed, "empty turn (0 output tokens)")
}

func TestStartFailuresGiveTheCauseAndFreeTheSlot(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*setup){
		`"no-such-agent" is not on PATH; install`: func(s *setup) { s.Config.Agent.Command = "no-such-agent" },
		"usage: tool":             func(s *setup) { s.agent(acptest.NotACP) },
		"Authentication required": func(s *setup) { s.agent(acptest.NeedsLogin) },
	} {
		r := newRig(t, change)
		r.expect(r.assign("d", "hi"), wire.Failed, want)
		r.expect(r.assign("d", "hi"), wire.Failed, want)
	}
}

func TestMissingCommandOrDirectoryIsLoggedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	c := config.DefaultRuntime()
	c.Agent.Command, c.Agent.WorkingDir = "no-such-agent --acp", t.TempDir()
	c.Locations = map[wire.LocationName]config.Location{"api": {Dir: "/no/such/dir"}}
	w := New(Options{Config: c, CheckAgent: true, Log: slog.New(slog.NewTextHandler(&log, nil))})
	testkit.Eventually(t, "both locations are checked", func() bool {
		return !slices.ContainsFunc(w.Readiness().Locations, func(l wire.Location) bool { return l.State != wire.LocationFailed })
	})
	w.Close()
	if strings.Count(log.String(), "its arguments go in args") != 1 || !strings.Contains(log.String(), "/no/such/dir does not exist") {
		t.Errorf("logged: %s", &log)
	}
}

func TestAgentThatNeverAnswersTheHandshakeFails(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t, func(s *setup) { s.agent(acptest.Mute, acptest.LogTo+"heard") })
	a := r.assign("d", "hi")
	testkit.Eventually(t, "initialize", func() bool { return strings.Contains(r.read("heard"), "initialize") })
	clock.Advance(30 * time.Second)
	r.expect(a, wire.Failed, "did not answer initialize within 30s")
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t, func(s *setup) { s.Config.Pool.PromptHardTimeoutSecs = 120 })
	late := r.assignment("late", "@edit started")
	late.Deadline = wire.At(clock.Now())
	texts := []string{r.expect(r.send(late), wire.Timeout)}

	short := r.assignment("short", "@hang psql")
	short.Deadline = wire.At(clock.Now().Add(time.Minute))
	r.inTool(r.send(short), "psql")
	clock.Advance(time.Minute)
	texts = append(texts, r.expect(short.Attempt, wire.Timeout, "during: psql"))

	long := r.assign("long", "@hang make")
	r.inTool(long, "make")
	clock.Advance(2 * time.Minute)
	texts = append(texts, r.expect(long, wire.Timeout, "prompt_hard_timeout_secs"))

	for _, text := range texts {
		if !strings.HasPrefix(text, "delegation deadline elapsed") {
			t.Errorf("error = %q", text)
		}
	}
	if r.exists("started") {
		t.Error("late work was started")
	}
}

func escapedSize(text string) int {
	encoded, _ := wire.Marshal(text)
	return len(encoded) - len(`""`)
}

func TestHugeTextsAreCappedAndTheLinkSurvives(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct {
		prompt     string
		status     wire.Status
		raw, limit int
	}{
		{"@repeat 11000000 x", wire.Completed, 11_000_000, maxResultBytes},
		{`@repeat 200000 "\x01"`, wire.Completed, 200_000, maxResultBytes},
		{"@repeat 100000 審\n@repeat 100000 審\n@reply \"  \"", wire.Completed, 600_000, maxResultBytes},
		{"@fail " + strings.Repeat(`\`, 100_000), wire.Failed, 100_000 + len("agent_error:  (code -32603)"), maxErrorBytes},
	} {
		got := r.expect(r.assign("d", c.prompt), c.status)
		marker := fmt.Sprintf("\n...[truncated by worker: %d bytes total exceeded the transport budget]", c.raw)
		if size := escapedSize(got); size > c.limit || size < c.limit-6 || !strings.HasSuffix(got, marker) || strings.ContainsRune(got, utf8.RuneError) {
			t.Errorf("%.30q: %d bytes, ending %q", c.prompt, size, got[len(got)-100:])
		}
	}
	if got := r.run("@repeat 524288 <"); got != strings.Repeat("<", maxResultBytes) {
		t.Errorf("a result that just fits was changed: %d bytes", len(got))
	}
	r.expect(r.assign(wire.DelegationID(strings.Repeat("i", 700_000)), "@repeat 500000 x"), wire.Completed, "truncated by worker")
}

func TestFitMeasuresWhatIsSent(t *testing.T) {
	t.Parallel()
	pieces := []string{"a", "<", "\"", "\\", "\n", "\b", "\x00", "\x1f", "\x7f", "é", "\u2028", "\ufffd", "😀", "\xff", "\xe5\xaf"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		limit := rapid.IntRange(0, 120).Draw(t, "limit")
		if head, size := fit(text, limit); size != escapedSize(head) || size > limit || head != text && size+6 <= limit {
			t.Errorf("fit = %q, %d; sent as %d", head, size, escapedSize(head))
		}
		if got := capped(text, len(text), limit); escapedSize(got) > limit || (got == text) != (escapedSize(text) <= limit) {
			t.Errorf("capped = %q", got)
		}
	})
}
