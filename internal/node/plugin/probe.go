package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"inflight/internal/node/proc"
	"inflight/internal/version"
	"inflight/model/wire"
)

const (
	// The last revision that opens with initialize, which is how agents will open the server.
	initializeProtocol = "2025-11-25"
	maxMessageBytes    = 8 << 20
	maxTools           = 10_000
	maxCauseBytes      = 512
	exitWait           = 250 * time.Millisecond // for the exit status of a server that has closed its output
)

// probeServer proves that an MCP server starts and lists its tools. Each agent then starts its own copy.
func probeServer(ctx context.Context, spec wire.PluginSpec, child *proc.Process) (contribution, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "inflight", Version: version.Release()}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	transport := &probe{child: child}
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: initializeProtocol})
	if err != nil {
		return contribution{}, transport.failure("answer MCP's initialize", err)
	}
	defer session.Close()
	name := string(spec.Name)
	gave := contribution{Servers: servers{name: {Name: name, Transport: Stdio, Command: spec.Command, Args: spec.Args}}}
	for _, err := range session.Tools(ctx, nil) {
		if offered := session.InitializeResult().Capabilities; err != nil && (offered == nil || offered.Tools == nil) && isUnknownMethod(err) {
			break // a server of resources or prompts alone
		} else if err != nil {
			return contribution{}, transport.failure("list its tools", err)
		}
		if gave.tools++; gave.tools > maxTools {
			return contribution{}, fmt.Errorf("it lists more than %d tools", maxTools)
		}
	}
	return gave, nil
}

func isUnknownMethod(err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && refusal.Code == jsonrpc.CodeMethodNotFound
}

// probe is a transport that remembers output it could not read. The SDK hangs up at that, and may
// then report only the closed connection.
type probe struct {
	mcp.Connection
	child   *proc.Process
	garbled atomic.Pointer[error]
}

func (p *probe) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	p.Connection, err = (&mcp.IOTransport{Reader: p.child.Stdout, Writer: p.child.Stdin, MaxLineLength: maxMessageBytes}).Connect(ctx)
	return p, err
}

func (p *probe) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := p.Connection.Read(ctx)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrClosed) {
		p.garbled.Store(&err)
	}
	return message, err
}

func (p *probe) failure(what string, err error) error {
	if garbled := p.garbled.Load(); garbled != nil {
		err = fmt.Errorf("its stdout is not MCP (send logs to stderr): %w", *garbled)
	} else if errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, mcp.ErrConnectionClosed) {
		select {
		case <-p.child.Exited():
			err = cmp.Or(p.child.Wait(), errors.New(`exit status 0 (a program that runs and ends is of kind "exec")`))
		case <-time.After(exitWait):
			err = errors.New("it closed its input or output")
		}
	}
	if len(err.Error()) > maxCauseBytes {
		err = errors.New(wire.Clip(err.Error(), maxCauseBytes) + "…")
	}
	return fmt.Errorf("it did not %s: %w", what, err)
}
