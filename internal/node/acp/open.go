package acp

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/text"
	"inflight/internal/version"
	"inflight/model/wire"
)

const (
	replyTimeout      = 30 * time.Second
	newSessionTimeout = 120 * time.Second
)

// Session is what an agent is given before its prompt.
type Session struct {
	MCPServers    []sdk.McpServer
	ConfigOptions map[string]string
	// MustAsk makes the agent ask before it edits a file or runs a command, where we know how. It
	// changes nothing beyond this session, and gives way to a mode in ConfigOptions.
	MustAsk bool
	// InviteQuestions tells the agent that it may ask them. Some then give their model a tool for it.
	InviteQuestions bool
	Resume          string // from [Agent.ResumableSession], to continue that session
}

type greeting struct {
	ProtocolVersion   *int
	AgentInfo         struct{ Name, Version string }
	AuthMethods       []authMethod
	AgentCapabilities struct {
		MCPCapabilities     struct{ HTTP, SSE bool }
		LoadSession         bool
		SessionCapabilities struct{ Resume *struct{} }
	}
	Meta struct{ Steering struct{ Supported bool } } `json:"_meta"`
}

// offer is what a new session says can be set.
type offer struct {
	SessionID     sdk.SessionId
	ConfigOptions acpupdate.Options
	Modes         struct {
		CurrentModeID  wire.Mode
		AvailableModes []struct{ ID wire.Mode }
	}
	Models struct{ CurrentModelID string }
}

// Open starts the agent and opens the session. It makes no call to a model.
func (a *Agent) Open(ctx context.Context, s Session) error {
	a.invitesQuestions = s.InviteQuestions
	if err := a.start(ctx, s.MustAsk); err != nil {
		return err
	}
	return a.openSession(ctx, s)
}

// start runs the agent and greets it. An agent that takes its rules from its environment has to be
// started again once it has said what it is, unless the name of its command gave that away.
func (a *Agent) start(ctx context.Context, mustAsk bool) error {
	expected := vendorNamed(filepath.Base(a.options.Process.Command))
	if err := a.startAs(ctx, expected, mustAsk); err != nil {
		return err
	}
	if !mustAsk || a.vendor.askByEnv == nil || a.vendor.name == expected.name {
		return nil
	}
	a.survivor, a.conn = !a.conn.close(), nil
	return a.startAs(ctx, a.vendor, mustAsk)
}

func (a *Agent) startAs(ctx context.Context, expected vendor, mustAsk bool) (err error) {
	spec := a.options.Process
	var madeToAsk []wire.Mode
	if mustAsk && expected.askByEnv != nil {
		env, modes, err := expected.askByEnv(ctx, spec)
		if err == nil {
			spec.Env, madeToAsk = env, modes
		} else if ctx.Err() == nil {
			a.options.Log.Warn("cannot make the agent ask before it acts", "error", text.Line(err.Error()))
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if a.conn, err = connect(spec, a.receive, a.options.Clock); err != nil {
		return err
	}
	if err := a.initialize(ctx); err != nil {
		return err
	}
	actual := vendorNamed(a.hello.AgentInfo.Name)
	asking := actual.askingModes
	switch {
	case actual.name == expected.name && madeToAsk != nil:
		asking = madeToAsk
	case actual.hasSavedGrant != nil && actual.hasSavedGrant(spec):
		asking = nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.vendor, a.askingModes = actual, asking
	return nil
}

func (a *Agent) initialize(ctx context.Context) error {
	// Not the SDK's type, which spells out each capability that we lack. With terminal_output, Claude
	// and Codex report a command's output and exit code.
	capabilities := map[string]any{"_meta": map[string]bool{"terminal_output": true}}
	if a.invitesQuestions {
		capabilities["elicitation"] = map[string]struct{}{"form": {}}
	}
	params := map[string]any{
		"protocolVersion":    sdk.ProtocolVersionNumber,
		"clientCapabilities": capabilities,
		"clientInfo":         sdk.Implementation{Name: "inflight", Version: version.Release()},
	}
	if err := a.conn.call(ctx, sdk.AgentMethodInitialize, params, &a.hello, replyTimeout); err != nil {
		return err
	}
	if theirs := a.hello.ProtocolVersion; theirs != nil && *theirs != sdk.ProtocolVersionNumber {
		return &versionError{*theirs}
	}
	return nil
}

type versionError struct{ theirs int }

func (e *versionError) Error() string {
	return fmt.Sprintf("the agent speaks ACP protocol version %d, and inflight speaks only version %d", e.theirs, sdk.ProtocolVersionNumber)
}

func (a *Agent) openSession(ctx context.Context, s Session) error {
	if err := a.checkTransports(s.MCPServers); err != nil {
		return err
	}
	cwd, err := filepath.Abs(a.options.Process.Dir)
	if err != nil {
		return err
	}
	params := sdk.NewSessionRequest{Cwd: cwd, McpServers: append([]sdk.McpServer{}, s.MCPServers...)}
	if _, named := s.ConfigOptions[modeOption]; s.MustAsk && !named {
		params.Meta = a.vendor.askByMeta
	}
	var opened offer
	err = a.withLogin(ctx, func() error {
		if s.Resume != "" {
			return a.resume(ctx, s.Resume, params, &opened)
		}
		return a.conn.call(ctx, sdk.AgentMethodSessionNew, params, &opened, newSessionTimeout)
	})
	if err != nil {
		return err
	}
	if opened.SessionID == "" {
		return errors.New("the agent answered session/new without a sessionId")
	}
	a.mu.Lock()
	a.session = opened.SessionID
	for _, mode := range opened.Modes.AvailableModes {
		a.modes = append(a.modes, mode.ID)
	}
	a.mu.Unlock()
	if err := a.configure(ctx, opened, s); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.configured = true
	a.options.Listener.Control(a.controlLocked())
	return nil
}

// checkTransports refuses a server that the agent would skip without a word, to work with tools missing.
func (a *Agent) checkTransports(servers []sdk.McpServer) error {
	const unusable = "the agent does not support MCP over %s, which server %q needs; offer it over stdio"
	for _, s := range servers {
		switch can := a.hello.AgentCapabilities.MCPCapabilities; {
		case s.Http != nil && !can.HTTP:
			return fmt.Errorf(unusable, "HTTP", s.Http.Name)
		case s.Sse != nil && !can.SSE:
			return fmt.Errorf(unusable, "SSE", s.Sse.Name)
		}
	}
	return nil
}
