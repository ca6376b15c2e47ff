package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"inflight/internal/config"
	"inflight/internal/secret"
)

const maxStderrBytes = 2048

// command gets the JSON on its stdin, so that no remote text is ever an argument.
type command struct {
	path string
	args []string
	env  []string
}

// CommandError is a command that failed. Its message leaves out Stderr, which may hold secrets.
type CommandError struct {
	cause  error
	Stderr string // its start
}

func (e *CommandError) Error() string { return "the command failed: " + e.cause.Error() }

func (c command) deliver(ctx context.Context, m message) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	var stderr firstBytes
	cmd := exec.CommandContext(ctx, c.path, c.args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = c.env, bytes.NewReader(encode(m)), &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // for a child that it left holding a pipe
	err := cmd.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it did not finish within %s", deliveryTimeout)
	}
	return &CommandError{err, string(stderr)}
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxStderrBytes-len(*b))]...)
	return len(p), nil
}

// environmentWithoutKeys leaves out the variables that the hub's file took its keys from, and
// those that hold its database's URL or password.
func environmentWithoutKeys(cfg config.Hub) []string {
	keys := make(map[secret.Key]bool, len(cfg.Agents))
	for _, agent := range cfg.Agents {
		keys[agent.Key] = true
	}
	for _, part := range cfg.History.Secrets() {
		keys[part] = true
	}
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return keys[secret.Key(value)] || cfg.History.URL != "" && (name == "PGPASSWORD" || name == "PGSSLPASSWORD")
	})
}
