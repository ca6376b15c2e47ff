package worker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

func TestLedgerFollowsCallsAsAgentsDescribeThem(t *testing.T) {
	t.Parallel()
	call := func(id, fields string) string {
		return rawUpdate(`"sessionUpdate":"tool_call","toolCallId":` + id + `,` + fields)
	}
	change := func(id, fields string) string {
		return rawUpdate(`"sessionUpdate":"tool_call_update","toolCallId":` + id + `,` + fields)
	}
	const id = `"a"`
	running := func(command string) string {
		return call(id, `"kind":"execute","status":"in_progress","rawInput":{"command":"`+command+`"}`)
	}
	var manyReads []string
	for i := range 100 {
		manyReads = append([]string{call(fmt.Sprint(i), `"kind":"read"`)}, append(manyReads, change(fmt.Sprint(i), `"status":"completed"`))...)
	}
	for name, c := range map[string]struct{ updates, want []string }{
		"the command beats a title": {
			[]string{call(id, `"title":"bash","kind":"execute"`), change(id, `"rawInput":{"command":"rm -r x"}`), change(id, `"title":"Tidy up","status":"completed"`)},
			[]string{"completed execute rm -r x"},
		},
		"an id reused after its end": {
			[]string{call(id, `"title":"first","status":"completed"`), call(id, `"title":"second","kind":"move","locations":[{"path":"a"},{"path":"b"}]`)},
			[]string{"completed other first", "pending move second @a @b"},
		},
		"an id reused while it runs": {
			[]string{running("drop a"), running("drop a"), running("drop b")},
			[]string{"in_progress execute drop a", "in_progress execute drop b"},
		},
		"numbers for ids": {
			[]string{call("7", `"title":"seven"`), call("8", `"title":"eight"`), change("7", `"status":"completed"`)},
			[]string{"completed other seven", "pending other eight"},
		},
		"no ids": {
			[]string{call("null", `"title":"one"`), call("null", `"title":"two"`), change("null", `"status":"completed"`)},
			[]string{"pending other one", "completed other two"},
		},
		"the end before the announcement": {
			[]string{change(id, `"status":"completed"`), call(id, `"title":"late","kind":"edit","status":"pending"`)},
			[]string{"completed edit late"},
		},
		"never announced": {
			[]string{change(id, `"title":"t","kind":"edit","content":[{"type":"diff","path":"c"}],"status":"failed"`)},
			[]string{"failed edit t @c"},
		},
		"turns out harmless": {[]string{call(id, `"title":"t"`), change(id, `"kind":"read","status":"completed"`), change(id, `"title":"late news"`)}, nil},
		"an edit is not taken back": {
			[]string{call(id, `"title":"t","kind":"edit","rawInput":{"path":"p"}`), change(id, `"kind":"other"`), change(id, `"kind":"read","status":"completed"`)},
			[]string{"completed edit t @p"},
		},
		"no title":                       {[]string{call(id, `"kind":"execute","rawInput":{"command":["rm","x"]}`)}, []string{`pending execute {"command":["rm","x"]}`}},
		"arguments as they were written": {[]string{call(id, `"rawInput":{"z":"a && b","a":"<"}`)}, []string{`pending other {"z":"a && b","a":"<"}`}},
		"odd fields": {
			[]string{call(id, `"title":"odd","kind":"teleport","locations":7,"status":"dreaming","rawInput":{"file_path":"d"}`)},
			[]string{"pending other odd @d"},
		},
		"a command that exits 3 and is called completed": {
			[]string{running("make"), change(id, `"status":"completed","rawOutput":{"metadata":{"exit":3}}`)},
			[]string{"failed execute make"},
		},
		"a command in the background": {
			[]string{call(id, `"kind":"execute","rawInput":{"command":"serve","run_in_background":true}`), change(id, `"status":"completed"`)},
			[]string{"in_progress execute serve"},
		},
		"a sub-agent": {
			[]string{call(id, `"title":"task","kind":"think"`), change(id, `"rawInput":{"subagent_type":"general"}`), change(id, `"kind":"think","status":"completed"`)},
			[]string{"completed subagent task"},
		},
		"a question":         {[]string{call(id, `"title":"Which?","kind":"other","_meta":{"claudeCode":{"toolName":"AskUserQuestion"}}`)}, nil},
		"many reads at once": {manyReads, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			if diff := cmp.Diff(c.want, lines(r.final(r.assign("d", c.updates...)).Ledger)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnEarlierCallNeverHidesWhatIsAsked(t *testing.T) {
	t.Parallel()
	for _, ids := range [][2]acpupdate.ToolID{{"", ""}, {"1", "2"}, {"1", "1"}} {
		p := newProgress(clockwork.NewFakeClock())
		p.Update(acpupdate.Update{Kind: acpupdate.ToolCalled, Tool: acpupdate.Tool{ID: ids[0], ToolCall: wire.ToolCall{Kind: wire.ToolExecute}, Command: "ls"}})
		p.begin(terms{permissions: config.Ask, canHold: true})
		p.Permit(t.Context(), acp.Permission{Tool: acpupdate.Tool{ID: ids[1], ToolCall: wire.ToolCall{Title: "drop the table"}}})
		asked := p.report(wire.Attempt{}).Hold
		if sameCall := ids[0] != "" && ids[0] == ids[1]; (asked.Title == "ls") != sameCall || !strings.Contains(asked.Title+asked.Text, "drop the table") {
			t.Errorf("ids %q: %+v", ids, asked)
		}
	}
}
