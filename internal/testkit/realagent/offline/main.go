// Offline runs a command, or a shell, where a vendor's agent works against the scripted model and
// loopback is the only network:
//
//	go run ./internal/testkit/realagent/offline claude inflight up -- claude-agent-acp
package main

import (
	"cmp"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"

	"inflight/internal/node/proc"
	"inflight/internal/testkit/modeltest"
	"inflight/internal/testkit/realagent"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatalf("usage: offline AGENT [COMMAND...], where AGENT is one of %v", realagent.All)
	}
	realagent.Isolate()
	if err := run(realagent.Name(os.Args[1]), os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(name realagent.Name, command []string) error {
	home, err := os.MkdirTemp("", "offline")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }()
	model := httptest.NewServer(new(modeltest.Model))
	defer model.CloseClientConnections()
	agent, err := realagent.Setup(name, home, model.URL)
	if err != nil {
		return err
	}
	if len(command) == 0 {
		command = []string{cmp.Or(os.Getenv("SHELL"), "sh")}
		fmt.Println("The agent's command is", agent.Command)
	}
	child := exec.Command(command[0], command[1:]...)
	child.Env = proc.With(proc.Scrubbed(home, "TERM", "COLORTERM", "LANG"), agent.Env)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	return child.Run()
}
