package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"inflight/internal/proc"
	"inflight/internal/version"
	"inflight/model/wire"
)

const (
	// The last revision that opens with initialize, which is how agents will open the server.
	initializeProtocol = "2025-11-25"
	maxMessageBytes    = 8 << 20
	maxTools           = 10_000
	maxCauseBytes      = 512
	exitPatience       = 250 * time.Millisecond // for the exit status of a server that has closed its output
)

// probeServer proves that an MCP server starts and lists its tools. Each agent then starts its own copy.
func probeServer(ctx context.Context, spec wire.PluginSpec, child *proc.Process) (contribution, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "inflight", Version: version.Release()}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	transport := &mcp.IOTransport{Reader: child.Stdout, Writer: child.Stdin, MaxLineLength: maxMessageBytes}
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: initializeProtocol})
	if err != nil {
		return contribution{}, probeFailure("answer MCP's initialize", err, child)
	}
	defer session.Close()
	name := string(spec.Name)
	gave := contribution{Servers: servers{name: {Name: name, Transport: Stdio, Command: spec.Command, Args: spec.Args}}}
	for _, err := range session.Tools(ctx, nil) {
		if offered := session.InitializeResult().Capabilities; err != nil && (offered == nil || offered.Tools == nil) && isUnknownMethod(err) {
			break // a server of resources or prompts alone
		} else if err != nil {
			return contribution{}, probeFailure("list its tools", err, child)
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

func probeFailure(what string, err error, child *proc.Process) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, mcp.ErrConnectionClosed) {
		select {
		case <-child.Exited():
			err = cmp.Or(child.Wait(), errors.New(`exit status 0 (a program that runs and ends is of kind "exec")`))
		case <-time.After(exitPatience):
			err = errors.New("it closed its input or output")
		}
	} else if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		err = errors.New("it printed something other than JSON; send logs to stderr")
	}
	if len(err.Error()) > maxCauseBytes {
		err = errors.New(wire.Clip(err.Error(), maxCauseBytes) + "…")
	}
	return fmt.Errorf("it did not %s: %w", what, err)
}
