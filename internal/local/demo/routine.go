package demo

import (
	"time"

	"inflight/model/wire"
)

// routine is the fleet's everyday work, which goes on behind the story and needs no attention.
var routine = []job{
	{
		name: "bench", from: "planner", target: builders,
		prompt: "Benchmark the cache before and after the change.",
		steps: []step{
			run("go test -bench . ./cache", 3*time.Second, "BenchmarkRead-8     3380112    355 ns/op\nBenchmarkWrite-8    1001870   1190 ns/op\nPASS\n").planned("Measure main"),
			run("go test -bench . ./cache", 3*time.Second, "BenchmarkRead-8     4120331    291 ns/op\nBenchmarkWrite-8    1002215   1184 ns/op\nPASS\n").planned("Measure the branch"),
			run("benchstat old.txt new.txt", time.Second, "Read-8    355ns → 291ns   -18.03%\nWrite-8   1.19µs → 1.18µs   ~\n").planned("Compare"),
		},
		answer: "Reads are 18% faster; writes are level.",
	},
	{
		name: "build", from: "planner", target: builders,
		prompt: "Build the release candidate.",
		steps: []step{
			run("go build ./...", 3*time.Second, "").planned("Compile"),
			run("make dist", 3*time.Second, "dist/shop-linux-amd64.tar.gz\ndist/shop-linux-arm64.tar.gz\ndist/shop-darwin-amd64.tar.gz\ndist/shop-darwin-arm64.tar.gz\n").planned("Package"),
		},
		answer: "Built four archives.",
	},
	{
		name: "flaky", from: "triage", target: builders,
		prompt: "Find out why the queue test is flaky.",
		steps: []step{
			read("queue/queue_test.go"),
			run("go test -count 200 ./queue", 3*time.Second, "--- FAIL: TestClose (0.01s)\n    queue_test.go:58: 1 item left after Close\nFAIL\n").planned("Reproduce it").failing(),
			edit("queue/queue_test.go", "\tq.Close()\n\ttime.Sleep(10 * time.Millisecond)\n\tif q.Len() != 0 {\n", "\tq.Close()\n\t<-q.Drained()\n\tif q.Len() != 0 {\n").
				planned("Wait on the channel").saying("The test sleeps where it should wait."),
			run("go test -count 200 ./queue", 3*time.Second, "ok      shop/queue      14.206s\n").planned("Confirm"),
		},
		answer: "It raced on shutdown; 200 runs now pass.",
	},
	{
		name: "notes", from: "triage", target: wire.Target{Labels: wire.Labels{"pool": "general"}},
		prompt: "Draft the release notes.",
		steps: []step{
			run("git log v2.3.0..", time.Second, "9f2c1ab Serve TLS directly\n41d07ce Read from the cache without a lock\nc7e9b20 Fix the last byte of a string\n").planned("List the changes"),
			read("CHANGELOG.md"),
			edit("CHANGELOG.md", "# Changes\n\n", "# Changes\n\n## 2.4.0\n\n- Serve TLS directly.\n- Reads from the cache are 18% faster.\n\n").planned("Write them up"),
		},
		answer: "Drafted: 3 features, 7 fixes.",
	},
}
