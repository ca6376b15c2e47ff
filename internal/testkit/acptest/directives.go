package acptest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// stop ends a turn early with a stopReason. Any other error fails it.
type stop string

func (s stop) Error() string { return string(s) }

const cancelled stop = "cancelled"

var errEmpty = errors.New("empty turn")

func (a *agent) turn(m message) {
	a.seen.Blocks = nil
	prompt := ""
	for _, block := range m.Params.Prompt {
		a.seen.Blocks, prompt = append(a.seen.Blocks, block.Text), block.Text
	}
	err := cmp.Or(a.fileSession(), a.play(prompt))
	a.inTurn.Store(false)
	reason, stopped := errors.AsType[stop](err)
	switch {
	case errors.Is(err, errEmpty):
		a.answer(m, object{"stopReason": "end_turn", "usage": object{"inputTokens": 9, "outputTokens": 0, "totalTokens": 9}})
	case err == nil || stopped:
		a.answer(m, object{"stopReason": cmp.Or(reason, "end_turn")})
	default:
		a.refuse(m, -32603, err.Error())
	}
}

func (a *agent) play(prompt string) error {
	directed := false
	for line := range strings.Lines(prompt) {
		if directive, ok := strings.CutPrefix(strings.TrimSpace(line), "@"); ok {
			directed = true
			if err := a.obey(split(directive)); err != nil {
				return err
			}
		}
	}
	if !directed {
		a.say(prompt)
	}
	return nil
}

// split returns the first word and the rest, unquoted.
func split(text string) (word, rest string) {
	word, rest, _ = strings.Cut(text, " ")
	if unquoted, err := strconv.Unquote(rest); err == nil {
		return word, unquoted
	}
	return word, rest
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (a *agent) obey(name, argument string) error {
	first, rest := split(argument)
	switch name {
	case "reply":
		a.say(argument)
	case "repeat":
		a.say(strings.Repeat(rest, number(first)))
	case "burst":
		a.write(strings.Repeat(chunkLine("x")+"\n", number(first)))
	case "plan":
		a.plan(strings.Split(argument, "|"))
	case "usage":
		a.update("usage_update", object{"used": number(first), "size": 200_000, "cost": object{"amount": json.Number(cmp.Or(rest, "0")), "currency": "USD"}})
	case "tool":
		a.finish(a.begin(first, rest), "completed")
	case "edit":
		return a.edit(argument)
	case "ask":
		return a.ask(argument)
	case "question":
		a.question(argument)
	case "steered":
		return a.awaitSteering()
	case "seen":
		a.say(encode(a.seen))
	case "env":
		a.say(strings.Join(os.Environ(), "\n") + "\n")
	case "cwd":
		a.say(a.seen.Cwd + "\n")
	case "mcp":
		a.say(encode(a.seen.MCPServers) + "\n")
	case "call":
		tool, input := split(rest)
		text, err := callTool(a.seen.MCPServers, first, tool, cmp.Or(input, "{}"))
		a.say(text)
		return err
	case "run":
		out, err := exec.Command("sh", "-c", argument).CombinedOutput()
		a.say(string(out))
		if err != nil {
			a.say(err.Error())
		}
	default:
		return a.misbehave(name, argument)
	}
	return nil
}

func (a *agent) misbehave(name, argument string) error {
	switch name {
	case "hang":
		if argument != "" {
			a.begin("execute", argument)
		}
		return a.pause(lifetime)
	case "wait":
		return a.awaitFile(argument)
	case "sleep":
		duration, err := time.ParseDuration(argument)
		return cmp.Or(err, a.pause(duration))
	case "pid":
		return writePid(argument)
	case "detach":
		return a.detach(argument)
	case "ignore-cancel":
		signal.Ignore(syscall.SIGTERM, syscall.SIGPIPE)
		a.stubborn.Store(true)
	case "raw":
		a.write(argument)
	case "request":
		a.write(argument)
		a.say(string(<-a.responses))
	case "stderr":
		fmt.Fprintln(os.Stderr, argument)
	case "stop":
		return stop(argument)
	case "empty":
		return errEmpty
	case "fail":
		return errors.New(argument)
	case "exit":
		syscall.Exit(number(argument))
	default:
		return fmt.Errorf("acptest: unknown directive @%s", name)
	}
	return nil
}

func (a *agent) pause(duration time.Duration) error {
	select {
	case <-a.cancelled:
		return cancelled
	case <-time.After(duration):
		return nil
	}
}

func (a *agent) awaitFile(path string) error {
	for {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		if err := a.pause(pollInterval); err != nil {
			return err
		}
	}
}

func (a *agent) plan(steps []string) {
	entries, status := []object{}, "in_progress"
	for _, step := range steps {
		entries, status = append(entries, object{"content": step, "priority": "medium", "status": status}), "pending"
	}
	a.update("plan", object{"entries": entries})
}

// announce sends only the kind, as opencode does: the rest follows in an update.
func (a *agent) announce(kind string) (id string) {
	a.calls++
	id = "call-" + strconv.Itoa(a.calls)
	a.update("tool_call", object{"toolCallId": id, "title": kind, "kind": kind, "status": "pending"})
	return id
}

func (a *agent) begin(kind, title string, paths ...string) (id string) {
	id = a.announce(kind)
	locations := []object{}
	for _, path := range paths {
		locations = append(locations, object{"path": path})
	}
	a.update("tool_call_update", object{"toolCallId": id, "title": title, "status": "in_progress", "locations": locations})
	return id
}

func (a *agent) finish(id, status string) {
	a.update("tool_call_update", object{"toolCallId": id, "status": status})
}

func (a *agent) edit(path string) error {
	id := a.begin("edit", "Edit "+filepath.Base(path), path)
	err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("edited\n"), 0o600))
	if err == nil {
		a.finish(id, "completed")
	}
	return err
}

func (a *agent) ask(title string) error {
	id := a.announce("execute")
	a.send(object{"id": id, "method": "session/request_permission", "params": object{
		"sessionId": sessionID,
		"toolCall":  object{"toolCallId": id, "title": title, "rawInput": object{"command": title}},
		"options": []object{
			{"optionId": "reject", "name": "Reject", "kind": "reject_once"},
			{"optionId": "once", "name": "Allow", "kind": "allow_once"},
			{"optionId": "always", "name": "Always allow", "kind": "allow_always"},
		},
	}})
	var response struct {
		Result struct{ Outcome struct{ OptionID string } }
	}
	if err := json.Unmarshal(<-a.responses, &response); err != nil {
		return err
	}
	chosen := cmp.Or(response.Result.Outcome.OptionID, "cancelled")
	if chosen == "once" || chosen == "always" {
		a.finish(id, "completed")
	} else {
		a.finish(id, "failed")
	}
	a.say("permission: " + chosen)
	return nil
}

// detach goes through a shell that exits, so that the child is an orphan too. It keeps our stdout open.
func (a *agent) detach(pidFile string) error {
	child := exec.Command("/bin/sh", "-c", `"$@" &`, "sh", Command()[0], childArgument, pidFile)
	child.Stdout, child.Stderr, child.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	if err := child.Run(); err != nil {
		return err
	}
	return a.awaitFile(pidFile)
}

func linger(pidFile string) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
	if writePid(pidFile) == nil {
		time.Sleep(lifetime)
	}
	syscall.Exit(1)
}

func writePid(path string) error {
	return cmp.Or(os.WriteFile(path+".new", []byte(strconv.Itoa(os.Getpid())), 0o600), os.Rename(path+".new", path))
}
