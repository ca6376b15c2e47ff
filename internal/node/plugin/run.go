package plugin

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"inflight/internal/node/proc"
	"inflight/model/wire"
)

const (
	maxOutputBytes = 1 << 20
	maxStderrBytes = 1024
	stopGrace      = 500 * time.Millisecond // short, since work waits to hear of a timeout
)

// job is one run of one plugin.
type job struct {
	spec wire.PluginSpec
	dir  string
	env  []string
}

// runner runs a plugin, and returns once nothing of it is left. Its error wraps the cause of ctx if that ends first.
type runner func(ctx context.Context, job job) (contribution, error)

func runPlugin(ctx context.Context, job job) (contribution, error) {
	child, err := proc.Start(proc.Spec{Command: job.spec.Command, Args: job.spec.Args, Dir: job.dir, Env: job.env, Grace: stopGrace})
	if err != nil {
		return contribution{}, err
	}
	defer context.AfterFunc(ctx, func() { child.Stop() })()
	var gave contribution
	if job.spec.Kind == wire.PluginMCP {
		gave, err = probeServer(ctx, job.spec, child)
	} else {
		gave, err = collectOutput(ctx, child)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	child.Stop()
	if err != nil {
		return contribution{}, withStderr(err, child.Stderr())
	}
	return gave, nil
}

func collectOutput(ctx context.Context, child *proc.Process) (contribution, error) {
	_ = child.Stdin.Close()
	output, err := io.ReadAll(io.LimitReader(child.Stdout, maxOutputBytes+1))
	if err != nil {
		return contribution{}, fmt.Errorf("reading its output: %w", err)
	}
	if len(output) > maxOutputBytes {
		return contribution{}, fmt.Errorf("it printed more than %d bytes; send logs to stderr", maxOutputBytes)
	}
	select {
	case <-child.Exited():
	case <-ctx.Done():
		return contribution{}, context.Cause(ctx)
	}
	if err := child.Wait(); err != nil {
		return contribution{}, err
	}
	return parseOutput(output)
}

func withStderr(err error, stderr string) error {
	if len(stderr) > maxStderrBytes {
		stderr = "…" + strings.ToValidUTF8(stderr[len(stderr)-maxStderrBytes:], "")
	}
	if stderr == "" {
		return err
	}
	return fmt.Errorf("%w; stderr: %s", err, stderr)
}
