package demo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"inflight/model/wire"
)

// job is a request, and what the scripted agent does when it gets that prompt.
type job struct {
	name         string // the first half of its delegations' ids
	from         wire.AgentName
	target       wire.Target
	prompt       string
	deadline     time.Duration // 0 means the default
	detached     bool
	priority     wire.Priority
	maxToolCalls uint64

	steps  []step
	answer string
	fails  string // the error that ends it, in place of an answer
}

func (j job) spawnOp(id wire.DelegationID) wire.SpawnOp {
	return wire.SpawnOp{DelegationID: id, Scheduling: wire.Scheduling{Detached: j.detached}, Request: wire.Request{
		Target: j.target, Prompt: j.prompt, Priority: j.priority, Budget: wire.Budget{MaxToolCalls: j.maxToolCalls},
		DeadlineSecs: cmp.Or(uint64(j.deadline.Seconds()), wire.DefaultDeadlineSecs),
	}}
}

// step is one tool call or one question, with what the agent thinks and says before it.
// Nothing that it names is ever run, read or written.
type step struct {
	plan   string // its line in the agent's plan, if it has one
	thinks string
	says   string

	kind          wire.ToolKind
	title         string
	path          string
	before, after string        // of an edit
	prints        string        // a line at a time
	takes         time.Duration // in all
	exitCode      int
	hangs         bool // for ever, deaf to session/cancel, with a detached child

	child      *job // is delegated in place of the call
	awaitChild bool
	question   *question // is asked in place of the call
}

// question has one answer, which is one of the choices.
type question struct {
	text, field string
	choices     []string
}

// ACP's kinds of tool call that change nothing.
const (
	toolRead  wire.ToolKind = "read"
	toolThink wire.ToolKind = "think"
)

func (s step) changesSomething() bool { return s.kind != toolRead && s.kind != toolThink }

func read(path string) step {
	return step{kind: toolRead, title: "reading " + path, path: path, takes: 900 * time.Millisecond}
}

func watch(what string, takes time.Duration, prints string) step {
	return step{kind: toolRead, title: what, takes: takes, prints: prints}
}

func edit(path, before, after string) step {
	return step{kind: wire.ToolEdit, title: "editing " + path, path: path, before: before, after: after, takes: 600 * time.Millisecond}
}

func run(command string, takes time.Duration, prints string) step {
	return step{kind: wire.ToolExecute, title: command, takes: takes, prints: prints}
}

func delegate(child *job, await bool) step {
	return step{kind: toolThink, title: "delegating to " + child.target.String(), child: child, awaitChild: await}
}

func ask(text, field string, choices ...string) step {
	return step{question: &question{text, field, choices}}
}

func (s step) planned(line string) step {
	s.plan = line
	return s
}

func (s step) thinking(words string) step {
	s.thinks = words
	return s
}

func (s step) saying(words string) step {
	s.says = words
	return s
}

func (s step) failing() step {
	s.exitCode = 1
	return s
}

func (s step) hanging() step {
	s.hangs = true
	return s
}

// jobFor finds the script of a prompt. A message that was sent before the work began follows the prompt, and is returned too.
func jobFor(prompt string) (_ job, message string) {
	scripted := append([]job{watchLag, lint}, routine...)
	for _, c := range story {
		scripted = append(scripted, c.job)
	}
	for _, j := range scripted {
		if rest, found := strings.CutPrefix(prompt, j.prompt); found {
			return j, strings.TrimSpace(rest)
		}
	}
	return improvised(prompt), ""
}

// improvised is what the agent does with a prompt that a person typed.
func improvised(prompt string) job {
	j := job{answer: "Done, in pretence: " + prompt, steps: []step{
		read("README.md").saying("This is a scripted demo agent: it only pretends."),
		run("git status", 2*time.Second, "On branch main\nnothing to commit, working tree clean\n").planned("Look around"),
		edit("notes/demo.md", "", "# Notes\n\nA scripted agent pretended to write this.\n").planned("Make the change"),
	}}
	check := run("make check", 3*time.Second, "go vet ./...\ngo test ./...\nok      shop    1.870s\n").planned("Check it")
	switch words := strings.Fields(strings.ToLower(prompt)); {
	case slices.Contains(words, "hang"):
		check = check.hanging()
	case slices.Contains(words, "ask"):
		j.steps = append(j.steps, ask("Which checks should I run?", "checks", "quick", "all"))
	case slices.Contains(words, "fail"):
		check.prints, check.exitCode, j.fails = "make: *** [check] Error 2\n", 2, "make check: exit status 2"
	}
	j.steps = append(j.steps, check)
	return j
}
