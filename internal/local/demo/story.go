package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"inflight/model/wire"
)

// story is the demo's first minute. One new thing comes to need attention about every eight seconds.
// Failures rest for long enough not to count as a loop. A cue's place here decides its ids.
var story = []cue{
	{job: migrate, rest: time.Minute},                               // stuck at 0:08
	{job: deploy, start: 8 * time.Second, rest: time.Minute},        // held with a diff at 0:13
	{job: review, start: 300 * time.Millisecond, rest: time.Minute}, // waits for its worker's plugins until 0:24
	{job: bump, start: 12 * time.Second, rest: 6 * time.Minute},
	{job: docs, start: 900 * time.Millisecond, rest: 40 * time.Second},
	{job: tests, start: 1200 * time.Millisecond, rest: 15 * time.Second}, // the transcript to read
	{job: search, start: 18 * time.Second, rest: 6 * time.Minute},
	{job: vacuum, start: 2 * time.Second, rest: 2 * time.Minute},   // queued behind migrate
	{job: restore, start: 3 * time.Second, rest: 2 * time.Minute},  // queued later, and first by its priority
	{job: launch, start: 20 * time.Second, rest: time.Minute},      // asks at 0:22
	{job: install, start: 22 * time.Second, rest: 6 * time.Minute}, // loops at 0:30, and is held at 0:39
	{job: export, start: 28 * time.Second, rest: time.Minute, outage: outage{after: 16 * time.Second, lasts: 8 * time.Second}},
}

var builders = wire.Target{Labels: wire.Labels{"lang": "go"}}

var migrate = job{
	name: "migrate", from: "planner", target: wire.ByName("db-1"), deadline: 8 * time.Minute,
	prompt: "Apply migration 0042 to the staging database.\n\nIt adds an index on orders(customer_id). Keep an eye on replication lag while it runs.",
	steps: []step{
		edit("migrations/0042.sql", "", "-- Orders are looked up by customer on every checkout.\nCREATE INDEX CONCURRENTLY orders_customer_id\n    ON orders (customer_id);\n").
			planned("Write the migration").
			thinking("orders is written all day, so the index must be built concurrently or it locks the table."),
		{plan: "Remove the superseded draft", kind: wire.ToolDelete, title: "deleting migrations/0042.draft.sql", path: "migrations/0042.draft.sql", takes: 200 * time.Millisecond},
		delegate(&watchLag, false),
		run("psql -f 0042.sql", 0, "SET\nNOTICE:  building index \"orders_customer_id\"\nNOTICE:  waiting for transaction 88213 to finish\n").
			planned("Apply it to staging").saying("The migration is written. Applying it to staging now.").hanging(),
		run("psql -c 'explain select …'", time.Second, "").planned("Check the query plan"),
	},
}

var watchLag = job{
	name: "lag", target: wire.ByName("ops-1"), deadline: 7 * time.Minute,
	prompt: "Watch replication lag until the migration ends.",
	steps:  lagSamples(130),
	answer: "Lag stayed under a second.",
}

// lagSamples differ from each other, since equal calls with equal output would be flagged as a loop.
func lagSamples(count int) (samples []step) {
	for i := range count {
		samples = append(samples, watch("sampling replica lag", 3*time.Second, fmt.Sprintf("replica-1 is %d ms behind\n", 120+i*37%400)))
	}
	return samples
}

var vacuum = job{
	name: "vacuum", from: "planner", target: wire.ByName("db-1"), detached: true,
	prompt: "Vacuum the orders table.",
	steps:  []step{run("psql -c 'vacuum verbose orders'", 4*time.Second, "INFO:  vacuuming \"public.orders\"\nINFO:  removed 48211 dead row versions\nVACUUM\n")},
	answer: "Removed 48,211 dead rows.",
}

var restore = job{
	name: "restore", from: "triage", target: wire.ByName("db-1"), detached: true, priority: 5,
	prompt: "Check that last night's backup restores.",
	steps:  []step{run("pg_restore -d scratch nightly.dump", 4*time.Second, "creating TABLE customers\ncreating TABLE orders\nprocessing data for 14 tables\n")},
	answer: "It restores: 14 tables, with the expected counts.",
}

const checkoutManifest = `spec:
  replicas: 6
  containers:
    - name: checkout
      image: registry.example.com/checkout:%s
      ports: [8080]
      resources:
        memory: %s
`

// deploy runs on the worker whose permissions are "ask", and its edit is its only step that changes anything.
var deploy = job{
	name: "deploy", from: "planner", target: wire.ByName("ops-1"), detached: true,
	prompt: "Roll the checkout service to the new image.",
	steps: []step{
		read("deploy/checkout.yaml"),
		watch("checking the error budget", 3*time.Second, "availability  99.97%  budget left 71%\nlatency p99   212ms   budget left 64%\n").
			planned("Check the error budget"),
		edit("deploy/checkout.yaml", fmt.Sprintf(checkoutManifest, "2.3.0", "256Mi"), fmt.Sprintf(checkoutManifest, "2.4.1", "384Mi")).
			planned("Change the manifest").
			thinking("2.4.1 keeps its cache in memory, so the old limit would get it killed under load.").
			saying("There is error budget to spare. The cluster follows this file, so saving it **starts the rollout**."),
		watch("watching the rollout", 2*time.Second, "2 of 6 pods are ready\n4 of 6 pods are ready\n6 of 6 pods are ready\n").planned("Watch the pods"),
	},
	answer: "Rolled out: 6 of 6 pods are ready.",
}

var review = job{
	name: "review", from: "triage", target: wire.ByName("review-1"),
	prompt: "Review the change to the retry logic.",
	steps: []step{
		read("retry/backoff.go"), read("retry/backoff_test.go"),
		run("go test ./retry", 2*time.Second, "ok      shop/retry      0.412s\n").planned("Run its tests"),
	},
	answer: "Approved, with one note: cap the jitter.\n\n" +
		"- `Next` adds up to **100%** jitter *after* the cap, so a wait can be twice `MaxDelay`.\n- The tests cover the first five attempts only.\n",
}

var bump = job{
	name: "deps", from: "planner", target: builders,
	prompt: "Upgrade the YAML library.",
	steps: []step{
		edit("go.mod", "require gopkg.in/yaml.v2 v2.4.0\n", "require gopkg.in/yaml.v3 v3.0.1\n").planned("Raise the version"),
		run("go build ./...", time.Second, "# shop/config\nconfig.go:41: undefined: yaml.Strict\n").planned("Build").failing(),
	},
	fails: "build failed: config.go:41: undefined: yaml.Strict",
}

var docs = job{
	name: "docs", from: "triage", target: wire.ByName("docs-1"),
	prompt: "Update the manual for the new flags.",
	steps: []step{
		edit("docs/flags.md", "| `--port` | Where to listen |\n", "| `--port` | Where to listen |\n| `--tls-cert` | The certificate, as PEM |\n| `--tls-key` | Its key |\n").
			planned("Describe the flags"),
		edit("docs/start.md", "shop serve --addr :8080\n", "shop serve --port 8080\n").planned("Fix the example"),
	},
	answer: "Updated two pages.",
}

const quotedFunc = "func (l *lexer) quoted() string {\n\tend := l.skipTo('\"')\n\treturn l.source[l.start+1 : %s]\n}\n"

var tests = job{
	name: "tests", from: "planner", target: builders,
	prompt: "Fix the failing parser test and run the suite.",
	steps: []step{
		run("go test ./parser", 4*time.Second, `--- FAIL: TestStrings (0.00s)
    parser_test.go:88: got "hell", want "hello"
    parser_test.go:88: got "", want "a"
    parser_test.go:88: got "two word", want "two words"
FAIL    shop/parser     0.311s
`).failing().planned("Reproduce the failure").saying("I will run the parser's tests first, to see **how** they fail."),
		read("parser/lexer.go").thinking("Every failure is a string that is one byte short, so it is the slice and not the scan."),
		edit("parser/lexer.go", fmt.Sprintf(quotedFunc, "end-1"), fmt.Sprintf(quotedFunc, "end")).planned("Fix the off-by-one").
			saying("The lexer drops the last byte of a string:\n\n1. `skipTo` returns the index of the closing quote.\n2. `quoted` subtracts one, although a slice's end is *already* exclusive."),
		delegate(&lint, true).planned("Have it linted"),
		run("go test ./...", 18*time.Second, `ok      shop/billing    0.731s
ok      shop/cache      1.204s
ok      shop/checkout   2.018s
ok      shop/config     0.052s
ok      shop/parser     0.318s
ok      shop/queue      0.977s
ok      shop/retry      0.409s
ok      shop/store      3.140s
`).planned("Run the suite").thinking("config and billing parse quoted strings too, and one of them may rely on the bug.").
			saying("Lint is clean. Now the whole suite."),
	},
	answer: "Fixed lexer.go; 412 tests pass.\n\n" +
		"## Cause\n\n`skipTo` returns the index **of** the closing quote, and a slice's end is already exclusive:\n\n" +
		"```go\nreturn l.source[l.start+1 : end] // was end-1\n```\n\n" +
		"| Check | Before | After |\n|---|--:|--:|\n| Tests failing | 3 | 0 |\n| Lint findings | 0 | 0 |\n",
}

var lint = job{
	name: "lint", target: wire.ByName("lint-1"), deadline: 2 * time.Minute,
	prompt: "Lint the parser.",
	steps:  []step{read("parser/parser.go"), run("golangci-lint run ./parser", 2*time.Second, "0 issues.\n").planned("Run the linter")},
	answer: "No findings in 12 files.",
}

// search needs no script: its worker's plugin fails before an agent is started.
var search = job{
	name: "search", from: "triage", target: wire.ByName("search-1"),
	prompt: "Find the callers of the old billing API.",
}

var launch = job{
	name: "launch", from: "triage", target: builders, detached: true,
	prompt: "Turn on the one-page checkout.",
	steps: []step{
		read("flags/checkout.toml"),
		ask("Where should I turn on the one-page checkout?", "environment", "staging", "production").
			thinking("The request names no environment, and a wrong guess would reach customers.").
			saying("The flag is off in both environments."),
		run("flags enable one-page-checkout", 2*time.Second, "one-page-checkout: off → on\n"),
	},
	answer: "The one-page checkout is on.",
}

// install repeats one failing command until its budget stops it. A second grant is enough for it to give up.
var install = job{
	name: "install", from: "planner", target: builders, detached: true, maxToolCalls: 10,
	prompt: "Install the storefront's packages.",
	steps: slices.Repeat([]step{
		run("npm ci", 1400*time.Millisecond, "npm error 404 Not Found: @shop/icons@4.0.0\n").failing().thinking("It may be a passing fault. I will try again."),
	}, 14),
	answer: "I could not install them: `@shop/icons@4.0.0` was never published.",
}

const exportBatches = 28

// export prints numbered lines through its worker's outage, so that the transcript shows that none was lost.
var export = job{
	name: "export", from: "planner", target: wire.ByName(remoteWorker), detached: true,
	prompt: "Export last month's orders.",
	steps:  []step{run("shop export --month last", exportBatches*time.Second, exportLog()).planned("Export the orders")},
	answer: fmt.Sprintf("Exported all %d batches.", exportBatches),
}

func exportLog() string {
	var log strings.Builder
	for batch := range exportBatches {
		fmt.Fprintf(&log, "batch %d of %d written\n", batch+1, exportBatches)
	}
	return log.String()
}
