package demo

import (
	"context"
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

// call plays a step's tool call, from its announcement to its outcome.
func (a *agent) call(ctx context.Context, s step) error {
	a.calls++
	id := acp.ToolCallId(fmt.Sprint("call-", a.calls))
	a.update(announcement(id, s))
	err := a.perform(ctx, id, s)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	status := acp.ToolCallStatusCompleted
	if err != nil || s.exitCode != 0 {
		status = acp.ToolCallStatusFailed
	}
	outcome := []acp.ToolCallUpdateOpt{acp.WithUpdateStatus(status)}
	if s.kind == wire.ToolExecute && err == nil {
		outcome = append(outcome, acp.WithUpdateRawOutput(object{"exit_code": s.exitCode}))
	}
	a.update(acp.UpdateToolCall(id, outcome...))
	return err
}

func announcement(id acp.ToolCallId, s step) acp.SessionUpdate {
	parts := []acp.ToolCallStartOpt{acp.WithStartKind(acp.ToolKind(s.kind)), acp.WithStartStatus(acp.ToolCallStatusPending)}
	if s.path != "" {
		parts = append(parts, acp.WithStartLocations([]acp.ToolCallLocation{{Path: s.path}}))
	}
	switch s.kind {
	case wire.ToolEdit:
		parts = append(parts, acp.WithStartContent([]acp.ToolCallContent{acp.ToolDiffContent(s.path, s.after, s.before)}))
	case wire.ToolExecute:
		parts = append(parts, acp.WithStartRawInput(object{"command": s.title}))
	}
	return acp.StartToolCall(id, s.title, parts...)
}

func (a *agent) perform(ctx context.Context, id acp.ToolCallId, s step) error {
	if a.mode == modeAsk && s.changesSomething() {
		if err := a.requestPermission(ctx, id); err != nil {
			return err
		}
	}
	a.update(acp.UpdateToolCall(id, acp.WithUpdateStatus(acp.ToolCallStatusInProgress)))
	if s.child != nil {
		return a.delegate(ctx, *s.child, s.awaitChild)
	}
	interval := s.takes / time.Duration(strings.Count(s.prints, "\n")+1)
	var printed strings.Builder
	for line := range strings.Lines(s.prints) {
		if err := pause(ctx, interval); err != nil {
			return err
		}
		printed.WriteString(line)
		a.update(acp.UpdateToolCall(id, acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(printed.String()))})))
	}
	if s.hangs {
		return hang()
	}
	return pause(ctx, interval)
}

// requestPermission names the call by its id alone: the worker shows what was announced for it.
func (a *agent) requestPermission(ctx context.Context, id acp.ToolCallId) error {
	answer, err := acp.SendRequest[acp.RequestPermissionResponse](a.conn, ctx, acp.ClientMethodSessionRequestPermission, acp.RequestPermissionRequest{
		SessionId: session,
		ToolCall:  acp.ToolCallUpdate{ToolCallId: id},
		Options: []acp.PermissionOption{
			{OptionId: "yes", Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce},
			{OptionId: "no", Name: "Refuse", Kind: acp.PermissionOptionKindRejectOnce},
		},
	})
	if err != nil {
		return fmt.Errorf("asking for permission: %w", err)
	}
	if chosen := answer.Outcome.Selected; chosen == nil || chosen.OptionId != "yes" {
		return errRefused
	}
	return nil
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
func (a *agent) delegate(ctx context.Context, child job, await bool) error {
	path, caller := a.credential()
	_, suffix, _ := strings.Cut(string(a.id), "-")
	op := child.spawnOp(wire.DelegationID(child.name + "-" + suffix))
	op.Caller = caller
	spawned, err := socket.Call[wire.SpawnedReply](ctx, path, op)
	if err != nil || !await {
		return ctx.Err() // the parent manages without a child that was refused
	}
	_, err = socket.Call[wire.TerminalReply](ctx, path, wire.AwaitOp{Handle: spawned.Handle, Caller: caller})
	return err
}

func (a *agent) credential() (socketPath string, caller wire.Caller) {
	for _, server := range a.tools {
		if server.Stdio == nil {
			continue
		}
		for _, variable := range server.Stdio.Env {
			if variable.Name == mcp.TokenVariable {
				socketPath, caller.Token = server.Stdio.Args[slices.Index(server.Stdio.Args, "--socket")+1], wire.Token(variable.Value)
			}
		}
	}
	return socketPath, caller
}
