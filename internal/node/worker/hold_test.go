package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

// asks holds a request for the call "c", after earlier updates of it.
func asks(ctx context.Context, request string, earlier ...string) (*progress, func() acp.Verdict) {
	p := newProgress(clockwork.NewFakeClock())
	p.begin(terms{permissions: config.Ask, canHold: true})
	p.workIn("/src")
	for _, fields := range earlier {
		p.Update(acpupdate.Parse(wire.Raw(`{"sessionUpdate":"tool_call_update","toolCallId":"c",` + fields + `}`)))
	}
	tool := acpupdate.ParseTool(wire.Raw(`{"toolCallId":"c",` + request + `}`))
	return p, p.Permit(ctx, acp.Permission{Tool: tool})
}

func TestHoldShowsAllOfARequestOnce(t *testing.T) {
	t.Parallel()
	const edit = `"content":[{"type":"diff","path":"a.go","oldText":"old\n","newText":"new\n"}]`
	long := "echo " + strings.Repeat("x", 2*maxTitleBytes) + "; rm -r data"
	type shown struct {
		Command, Changes, Text string
		Fields                 []wire.Field
	}
	for name, c := range map[string]struct {
		earlier []string
		request string
		want    shown
	}{
		"a diff and no input":      {nil, edit, shown{Changes: "+new -old"}},
		"a diff that came earlier": {[]string{edit}, `"title":"Edit files"`, shown{Changes: "+new -old"}},
		"arguments that repeat the diff": {
			[]string{`"rawInput":{"file_path":"a.go","old":"old\n","new":"new\n","replace_all":true}`},
			edit + `,"rawInput":{"diff":"--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new\n"}`,
			shown{Changes: "+new -old", Fields: []wire.Field{{Name: "replace_all", Value: "true"}}},
		},
		"an id whose call has ended": {[]string{`"status":"completed"`}, edit, shown{Changes: "+new -old"}},
		"a command and its reason": {
			nil, `"kind":"execute","rawInput":{"command":"make","cwd":"/x"},"content":[{"type":"content","content":{"type":"text","text":"To build."}}]`,
			shown{Command: "make", Text: "To build.", Fields: []wire.Field{{Name: "cwd", Value: "/x"}}},
		},
		"a long command in a title": {nil, `"kind":"execute","title":"` + long + `"`, shown{Command: long}},
		"a long title":              {nil, `"title":"` + long + `"`, shown{Text: long}},
		"nested arguments": {
			nil, `"title":"sql","rawInput":{"rows":[{"id":12345678901234567890}],"query":"DROP\nTABLE","none":[]}`,
			shown{Fields: []wire.Field{{Name: "none", Value: "[]"}, {Name: "query", Value: "DROP\nTABLE"}, {Name: "rows.0.id", Value: "12345678901234567890"}}},
		},
	} {
		p, _ := asks(t.Context(), c.request, c.earlier...)
		h := p.report(wire.Attempt{}).Hold
		if diff := cmp.Diff(c.want, shown{h.Command, strings.Join(changedLines(h.Diff), " "), h.Text, h.Fields}); diff != "" || h.Cut {
			t.Errorf("%s, cut %v: %s", name, h.Cut, diff)
		}
	}
}

func TestHugeRequestIsCutAndSaysSo(t *testing.T) {
	t.Parallel()
	huge := strings.Repeat(`\u0001 line\n`, 100_000)
	p, _ := asks(t.Context(), `"rawInput":{"command":"make","why":"x`+huge+`"},"content":[{"type":"diff","path":"a","newText":"`+huge+`"}]`)
	report := p.report(wire.Attempt{})
	if encoded, _ := wire.Marshal(report); !report.Hold.Cut || report.Hold.Command != "make" || report.Hold.Diff == "" || len(encoded) > wire.MaxFrameBytes/4 {
		t.Errorf("%d bytes, cut %v, command %q", len(encoded), report.Hold.Cut, report.Hold.Command)
	}
}

func TestApprovalOfAWithdrawnRequestIsTooLate(t *testing.T) {
	t.Parallel()
	for name, withdraw := range map[string]func(*progress, context.CancelFunc){
		"by cancelling the request": func(_ *progress, cancel context.CancelFunc) { cancel() },
		"by ending the call": func(p *progress, _ context.CancelFunc) {
			p.Update(acpupdate.Update{Kind: acpupdate.ToolChanged, Tool: acpupdate.Tool{ID: "c", Status: wire.StepFailed}})
		},
		"by the delegation's ending": func(p *progress, _ context.CancelFunc) { p.enter(wire.PhaseStopping) },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		p, verdict := asks(ctx, `"title":"deploy"`)
		request := p.report(wire.Attempt{}).Hold.Request
		withdraw(p, cancel)
		if taken := p.decide(wire.Decision{Request: request, Approve: true}); taken || verdict().Choice != acp.Withdraw || p.report(wire.Attempt{}).Hold != nil {
			t.Errorf("%s: taken %v, and the agent got %+v", name, taken, verdict())
		}
		cancel()
	}
}

func TestOnlyPathsWithinTheAgentsDirectoryAreRelative(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{"/src/a.go": "a.go", "/home/src/a.go": "/home/src/a.go", "/srcs/a.go": "/srcs/a.go"} {
		p, _ := asks(t.Context(), fmt.Sprintf(`"kind":"edit","title":"Edit %s","rawInput":{"file_path":%[1]q},"content":[{"type":"diff","path":%[1]q,"newText":"x"}]`, path))
		h := p.report(wire.Attempt{}).Hold
		if h.Title != "Edit "+want || !slices.Equal(h.Paths, []string{want}) || len(h.Fields) > 0 || strings.Contains(h.Diff, path) != (path == want) {
			t.Errorf("%s is held as %+v", path, h)
		}
	}
	p, _ := asks(t.Context(), `"kind":"execute","title":"rm /src/a.go","locations":[{"path":"/src/../etc/passwd"}]`)
	if h := p.report(wire.Attempt{}).Hold; h.Command != "rm /src/a.go" || h.Paths[0] != "/src/../etc/passwd" {
		t.Errorf("a command is held as %+v", h)
	}
}

func TestAWriteOverAFileShowsWhatWouldBeLost(t *testing.T) {
	t.Parallel()
	r, outside := newRig(t, mode(config.Ask)), filepath.Join(t.TempDir(), "theirs")
	testkit.Must(t, os.WriteFile(r.path("mine"), []byte("old\n"), 0o600), os.WriteFile(outside, []byte("old\n"), 0o600), os.Symlink(outside, r.path("link")))
	for path, want := range map[string]struct {
		changes string
		warns   bool
	}{r.path("mine"): {"+new -old", false}, r.path("fresh"): {"+new", false}, outside: {"+new", true}, r.path("link"): {"+new", true}} {
		a := r.assign("d", "@request "+permissionLine("p", `Write","content":[{"type":"diff","path":"`+path+`","oldText":null,"newText":"new\n"}],"kind":"edit`, ""))
		h := r.held(a, "Write").Hold
		if strings.Join(changedLines(h.Diff), " ") != want.changes || strings.Contains(h.Text, "already exists") != want.warns {
			t.Errorf("%s is held as %+v", path, h)
		}
		r.cancel(a)
	}
}
