// Package demo is a fleet to look at: a real hub, real runtimes and real sockets, in which only
// the agents and their plugins are scripted. They are child processes that speak ACP, and touch
// nothing. A seed fixes the order of the work and its ids.
package demo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"inflight/model/wire"
)

// job is a prompt, and what the scripted agent does when it gets it.
type job struct {
	name   string
	from   wire.AgentName
	target wire.Target
	prompt string
	budget time.Duration // the deadline; 0 means the default
	steps  []step
	answer string
	fails  string
}

// step is one tool call. Its plan line, when it has one, is also in the agent's plan.
type step struct {
	plan   string
	thinks string
	says   string
	breaks string // what its command prints before it exits with 1
	kind   wire.ToolKind
	title  string
	path   string
	takes  time.Duration
	asks   bool // for permission first
	hangs  bool // for ever, deaf to session/cancel, with a detached child
	child  *job // is delegated in place of a tool call
	await  bool // the child
}

func (j job) request() wire.Request {
	return wire.Request{Target: j.target, Prompt: j.prompt, DeadlineSecs: cmp.Or(uint64(j.budget.Seconds()), wire.DefaultDeadlineSecs)}
}

// ACP's kinds of tool call that change nothing.
const (
	toolRead  wire.ToolKind = "read"
	toolThink wire.ToolKind = "think"
)

func read(path string) step {
	return step{kind: toolRead, title: "reading " + path, path: path, takes: 900 * time.Millisecond}
}

func edit(plan, path string) step {
	return step{plan: plan, kind: wire.ToolEdit, title: "editing " + path, path: path, takes: 800 * time.Millisecond}
}

func run(plan, command string, secs time.Duration) step {
	return step{plan: plan, kind: wire.ToolExecute, title: command, takes: secs * time.Second}
}

func (s step) saying(words string) step {
	s.says = words
	return s
}

func (s step) thinking(words string) step {
	s.thinks = words
	return s
}

func (s step) breaking(output string) step {
	s.breaks = output
	return s
}

var builders = wire.Target{Labels: wire.Labels{"lang": "go"}}

var migrate = job{
	name: "migrate", from: "planner", target: wire.ByName("db-1"), budget: 8 * time.Minute,
	prompt: "Apply migration 0042 to the staging database.\n\nIt adds an index on orders(customer_id). Keep an eye on replication lag while it runs.",
	steps: []step{
		{
			thinks: "orders is written all day, so the index must be built concurrently or it locks the table.",
			plan:   "Write the migration", kind: wire.ToolEdit, title: "editing migrations/0042.sql", path: "migrations/0042.sql", takes: 300 * time.Millisecond,
		},
		{plan: "Remove the superseded draft", kind: wire.ToolDelete, title: "deleting migrations/0042.draft.sql", path: "migrations/0042.draft.sql", takes: 200 * time.Millisecond},
		{child: &watchLag},
		{plan: "Apply it to staging", says: "The migration is written. Applying it to staging now.", kind: wire.ToolExecute, title: "psql -f 0042.sql", hangs: true},
		run("Check the query plan", "psql -c 'explain select …'", 1),
	},
}

var watchLag = job{
	name: "lag", target: wire.ByName("ops-1"), budget: 7 * time.Minute,
	prompt: "Watch replication lag until the migration ends.",
	steps:  slices.Repeat([]step{{kind: toolRead, title: "sampling replica lag", takes: 2 * time.Second}}, 200),
	answer: "Lag stayed under a second.",
}

var deploy = job{
	name: "deploy", from: "planner", target: wire.ByName("ops-1"),
	prompt: "Roll the checkout service to the new image.",
	steps: []step{
		edit("Bump the image tag", "deploy/checkout.yaml"),
		run("Preview the change", "kubectl diff -f deploy/", 3),
		run("Check the error budget", "slo status checkout", 3),
		{plan: "Restart the pods", says: "The diff is the image tag only.", kind: wire.ToolExecute, title: "kubectl rollout restart deploy/checkout", takes: 2 * time.Second, asks: true},
	},
	answer: "Rolled out: 6 of 6 pods are ready.",
}

var review = job{
	name: "review", from: "triage", target: wire.ByName("review-1"),
	prompt: "Review the change to the retry logic.",
	steps:  []step{read("retry/backoff.go"), read("retry/backoff_test.go"), run("Run its tests", "go test ./retry", 2)},
	answer: reviewAnswer,
}

var docs = job{
	name: "docs", from: "triage", target: wire.ByName("docs-1"),
	prompt: "Update the manual for the new flags.",
	steps:  []step{edit("Describe the flags", "docs/flags.md"), edit("Fix the example", "docs/start.md")},
	answer: "Updated two pages.",
}

var search = job{
	name: "search", from: "triage", target: wire.ByName("search-1"),
	prompt: "Find the callers of the old billing API.",
}

var lint = job{
	name: "lint", target: wire.ByName("lint-1"), budget: 2 * time.Minute,
	prompt: "Lint the parser.",
	steps:  []step{read("parser/parser.go"), run("Run the linter", "golangci-lint run ./parser", 2)},
	answer: "No findings in 12 files.",
}

var tests = job{
	name: "tests", from: "planner", target: builders,
	prompt: "Fix the failing parser test and run the suite.",
	steps: []step{
		read("parser/parser_test.go"),
		edit("Fix the off-by-one", "parser/lexer.go").thinking("Every failure is a string that is one byte short, so it is the slice and not the scan.").
			saying("The lexer drops the last byte of a string."),
		{child: &lint, await: true},
		run("Run the suite", "go test ./...", 3),
	},
	answer: testsAnswer,
}

var bump = job{
	name: "deps", from: "planner", target: builders,
	prompt: "Upgrade the YAML library.",
	steps:  []step{edit("Raise the version", "go.mod"), run("Build", "go build ./...", 1).breaking("# shop/config\nconfig.go:41: undefined: yaml.Strict\n")},
	fails:  "build failed: config.go:41: undefined: yaml.Strict",
}

// routine is the fleet's everyday work.
var routine = []job{
	tests,
	{
		name: "bench", from: "planner", target: builders, prompt: "Benchmark the cache before and after the change.",
		steps:  []step{run("Measure main", "go test -bench . ./cache", 3), run("Measure the branch", "go test -bench . ./cache", 3), run("Compare", "benchstat old.txt new.txt", 1)},
		answer: "Reads are 18% faster; writes are level.",
	},
	{
		name: "build", from: "planner", target: builders, prompt: "Build the release candidate.",
		steps:  []step{run("Compile", "go build ./...", 3), run("Package", "make dist", 3)},
		answer: "Built four archives.",
	},
	{
		name: "flaky", from: "triage", target: builders, prompt: "Find out why the queue test is flaky.",
		steps: []step{
			read("queue/queue_test.go"),
			run("Reproduce it", "go test -count 200 ./queue", 3).breaking("--- FAIL: TestClose (0.01s)\n    queue_test.go:58: 1 item left after Close\nFAIL\n"),
			edit("Wait on the channel", "queue/queue_test.go").saying("The test sleeps where it should wait."), run("Confirm", "go test -count 200 ./queue", 3),
		},
		answer: "It raced on shutdown; 200 runs now pass.",
	},
	{
		name: "notes", from: "triage", target: wire.Target{Labels: wire.Labels{"pool": "general"}}, prompt: "Draft the release notes.",
		steps:  []step{run("List the changes", "git log v2.3.0..", 1), read("CHANGELOG.md"), edit("Write them up", "CHANGELOG.md")},
		answer: "Drafted: 3 features, 7 fixes.",
	},
}

// improvised is what the agent does with a prompt that a person typed.
func improvised(prompt string) job {
	j := job{
		steps: []step{
			read("README.md").saying("This is a scripted demo agent: it only pretends.\n"),
			run("Look around", "git status", 2), edit("Make the change", "notes/demo.md"), run("Check it", "make check", 3),
		},
		answer: "Done, in pretence: " + prompt,
	}
	switch last, words := &j.steps[len(j.steps)-1], strings.Fields(strings.ToLower(prompt)); {
	case slices.Contains(words, "hang"):
		last.hangs = true
	case slices.Contains(words, "ask"):
		last.asks = true
	case slices.Contains(words, "fail"):
		last.breaks, j.fails = "make: *** [check] Error 2\n", "make check: exit status 2"
	}
	return j
}

func jobFor(prompt string) job {
	for _, j := range append([]job{migrate, watchLag, deploy, review, docs, lint, bump}, routine...) {
		if j.prompt == prompt {
			return j
		}
	}
	return improvised(prompt)
}
