package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/hub/store/sqlite"
	"inflight/internal/local"
	"inflight/internal/text"
)

// scriptStopWait is how long an interrupted script has between SIGTERM and SIGKILL.
const scriptStopWait = 5 * time.Second

// checkHeadless refuses what only a dashboard could honour.
func (f upFlags) checkHeadless(c *cobra.Command) error {
	if c.Flags().Changed("exec") && f.script == "" {
		return usagef("--exec is empty; is a shell variable unset?")
	}
	for _, flag := range []string{"record", "redact"} {
		if c.Flags().Changed(flag) {
			return usagef("--%s goes with the dashboard, and --headless and --exec open none", flag)
		}
	}
	return nil
}

// runHeadless runs the fleet until a signal comes, or its script ends.
func (f upFlags) runHeadless(ctx context.Context, c *cobra.Command, agent config.Agent) error {
	surviveClosedOutput()            // a log reader that goes away must not end the work
	log := newLog(c, slog.LevelWarn) // every command would add an arrival and a departure
	defer log.Close()
	dir, err := prepareDirectory(agent.WorkingDir)
	if err != nil {
		return fmt.Errorf("no command could find this fleet: %w", err)
	}
	plan := f.plan(agent)
	plan.Log = log.Logger
	fleet, err := startAnnounced(ctx, plan, dir)
	if errors.Is(err, sqlite.ErrInUse) {
		return errors.New("another 'up' is running in this directory, and commands here would reach it and not this one; quit it first")
	} else if err != nil {
		return err
	}
	defer fleet.Close()
	note(c, "Ready for commands from %s: %s, permissions %s.", dir.Path, text.Plural(f.workers, "worker"), agent.Permissions)
	if agent.Permissions == config.Ask {
		note(c, "Work that asks for permission waits for 'inflight approve' or 'inflight deny'; with no one watching, give --permissions.")
	}
	if f.script == "" {
		<-ctx.Done()
		return nil
	}
	return runScript(ctx, f.script, dir)
}

func runScript(ctx context.Context, script string, dir local.Directory) error {
	shell := exec.CommandContext(ctx, "sh", "-c", script)
	// Naming the directory keeps the script on this fleet wherever it goes, and whatever else is configured.
	shell.Env = append(os.Environ(), "INFLIGHT_CONTEXT="+dir.Path)
	shell.Stdout, shell.Stderr = os.Stdout, os.Stderr
	if !stdinIsTerminal() { // outside the terminal's process group, a read of it would freeze the script
		shell.Stdin = os.Stdin
	}
	// A group of its own, so that no "inflight wait" is left waiting for a hub that has gone.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stopGroup := func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGTERM) }
	shell.Cancel, shell.WaitDelay = stopGroup, scriptStopWait
	if err := shell.Start(); err != nil {
		return fmt.Errorf("cannot start the script: %w", err)
	}
	err := shell.Wait()
	_ = stopGroup() // it fails when the script left nothing behind
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted before the script ended")
	case err != nil:
		return fmt.Errorf("the script failed: %w", err)
	}
	return nil
}
