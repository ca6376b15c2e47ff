package demo

import (
	"errors"
	"fmt"
	"io"
	"time"
)

// RoleCommand is the hidden command, under "demo", that calls [Play].
const RoleCommand = "play"

// role is a part that a child process of the demo plays.
type role string

const (
	roleAgent role = "agent"
	roleHang  role = "hang"
)

func roleArgs(r role) []string { return []string{"demo", RoleCommand, string(r)} }

type scriptedPlugin struct {
	takes  time.Duration
	prints string
	fails  string
}

var plugins = map[role]scriptedPlugin{
	"toolchain": {prints: `{"env":{"GOFLAGS":"-mod=mod"},"profiles":{"careful":{"instructions":"Ask before any change.","permissions":"ask"}}}`},
	"rules":     {takes: 300 * time.Millisecond, prints: `{"instructions":"Follow the review checklist."}`},
	"models":    {takes: time.Second, prints: `{"profiles":{"quick":{"instructions":"Skim."},"thorough":{"instructions":"Read every line."}}}`},
	"catalog":   {takes: 24 * time.Second, prints: `{"env":{"CATALOG_DIR":"catalog"}}`},
	"index":     {takes: 400 * time.Millisecond, fails: "cannot open the code index: no space left on device"},
	"glossary":  {takes: 2 * time.Second, prints: `{"instructions":"Use the terms in the glossary."}`},
}

// Play runs this process as the demo's agent, or as one of its plugins.
func Play(name string, in io.Reader, out io.Writer) error {
	switch role(name) {
	case roleAgent:
		serveAgent(in, out)
		return nil
	case roleHang:
		_, err := io.Copy(io.Discard, in)
		return err
	}
	plugin, ok := plugins[role(name)]
	if !ok {
		return fmt.Errorf("the demo has no role %q", name)
	}
	time.Sleep(plugin.takes)
	if plugin.fails != "" {
		return errors.New(plugin.fails)
	}
	_, err := fmt.Fprintln(out, plugin.prints)
	return err
}
