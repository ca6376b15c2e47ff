package demo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/coder/acp-go-sdk"

	"inflight/internal/mcp"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// turn is one playing of a job.
type turn struct {
	*agent
	job job
	id  wire.DelegationID
}

var errRefused = errors.New("refused")

func (t turn) play() error {
	for i, s := range t.job.steps {
		t.showPlan(i)
		if s.thinks != "" {
			t.update(acp.UpdateAgentThoughtText(s.thinks))
		}
		if s.says != "" {
			t.update(acp.UpdateAgentMessageText(s.says + "\n"))
		}
		err := t.perform(acp.ToolCallId(fmt.Sprint("call-", i)), s)
		if errors.Is(err, errRefused) {
			t.update(acp.UpdateAgentMessageText("Stopped, as asked, before: " + s.title))
			return nil
		} else if err != nil {
			return err
		}
		tokens := int64(i+1) * int64(1400+20*len(t.job.prompt))
		t.spent += tokens
		t.update(acp.SessionUpdate{UsageUpdate: &acp.SessionUsageUpdate{
			Used: tokens, Size: 200_000, Cost: &acp.Cost{Amount: float64(tokens) * 4e-6, Currency: "USD"},
		}})
	}
	if t.job.fails != "" {
		return errors.New(t.job.fails)
	}
	t.showPlan(len(t.job.steps))
	t.update(acp.UpdateAgentMessageText(t.job.answer))
	return nil
}

func (t turn) showPlan(current int) {
	var plan []acp.PlanEntry
	for i, s := range t.job.steps {
		status := acp.PlanEntryStatusPending
		if i < current {
			status = acp.PlanEntryStatusCompleted
		} else if i == current {
			status = acp.PlanEntryStatusInProgress
		}
		if s.plan != "" {
			plan = append(plan, acp.PlanEntry{Content: s.plan, Status: status, Priority: acp.PlanEntryPriorityMedium})
		}
	}
	if plan != nil {
		t.update(acp.UpdatePlan(plan...))
	}
}

func (t turn) perform(call acp.ToolCallId, s step) error {
	if s.child != nil {
		s.kind, s.title = toolThink, fmt.Sprintf("delegating to %s", s.child.target)
	}
	start := []acp.ToolCallStartOpt{acp.WithStartKind(acp.ToolKind(s.kind)), acp.WithStartStatus(acp.ToolCallStatusPending)}
	if s.path != "" {
		start = append(start, acp.WithStartLocations([]acp.ToolCallLocation{{Path: s.path}}))
	}
	if passage, found := passages[s.path]; found && s.kind == wire.ToolEdit {
		start = append(start, acp.WithStartContent([]acp.ToolCallContent{acp.ToolDiffContent(s.path, passage[1], passage[0])}))
	}
	t.update(acp.StartToolCall(call, s.title, start...))
	err := t.work(call, s)
	status := acp.ToolCallStatusCompleted
	exit := 0
	if err != nil || s.breaks != "" {
		status, exit = acp.ToolCallStatusFailed, 1
	}
	end := []acp.ToolCallUpdateOpt{acp.WithUpdateStatus(status)}
	if s.kind == wire.ToolExecute && err == nil {
		end = append(end, acp.WithUpdateRawOutput(map[string]int{"exit_code": exit}))
	}
	if t.cancelled.Err() == nil {
		t.update(acp.UpdateToolCall(call, end...))
	}
	return err
}

func (t turn) work(call acp.ToolCallId, s step) error {
	if s.asks {
		if yes, err := t.permitted(call, s); err != nil {
			return err
		} else if !yes {
			return errRefused
		}
	}
	t.update(acp.UpdateToolCall(call, acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
	if s.child != nil {
		return t.delegate(*s.child, s.await)
	}
	lines := slices.Collect(strings.Lines(cmp.Or(s.breaks, printouts[s.title])))
	each := s.takes / time.Duration(len(lines)+1)
	for i := range lines {
		if err := t.pause(each); err != nil {
			return err
		}
		t.update(acp.UpdateToolCall(call, acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(strings.Join(lines[:i+1], "")))})))
	}
	if s.hangs {
		return hang()
	}
	return t.pause(each)
}

func (t turn) pause(length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-t.cancelled.Done():
		return t.cancelled.Err()
	}
}

// hang waits on a child in a session of its own, which only a real teardown finds.
func hang() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.Command(self, roleArgs(roleHang)...)
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// It ends with this pipe, so that it leaves nothing behind where a teardown cannot see it.
	if _, err := child.StdinPipe(); err != nil {
		return err
	}
	return child.Run()
}

// delegate uses the credential that the worker gave the MCP tools, but not the tools themselves,
// because they would pick a random id.
func (t turn) delegate(child job, await bool) error {
	path, caller := t.credential()
	_, suffix, _ := strings.Cut(string(t.id), "-")
	spawned, err := socket.Call[wire.SpawnedReply](t.cancelled, path, wire.SpawnOp{
		DelegationID: wire.DelegationID(child.name + "-" + suffix), Request: child.request(), Caller: caller,
	})
	if err != nil || !await {
		return t.cancelled.Err() // the parent manages without a child that was refused
	}
	_, err = socket.Call[wire.TerminalReply](t.cancelled, path, wire.AwaitOp{Handle: spawned.Handle, Caller: caller})
	return err
}

func (t turn) credential() (path string, caller wire.Caller) {
	for _, server := range t.tools {
		if server.Stdio == nil {
			continue
		}
		for _, variable := range server.Stdio.Env {
			if variable.Name == mcp.TokenVariable {
				path, caller.Token = server.Stdio.Args[slices.Index(server.Stdio.Args, "--socket")+1], wire.Token(variable.Value)
			}
		}
	}
	return path, caller
}
