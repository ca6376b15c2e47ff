package demo

// What the scripted agents' tool calls show in a transcript. None of it is ever run or written.

// passages are the text of each edit, before and after, by path.
var passages = map[string][2]string{
	"migrations/0042.sql": {"", "-- Orders are looked up by customer on every checkout.\nCREATE INDEX CONCURRENTLY orders_customer_id\n    ON orders (customer_id);\n"},
	"deploy/checkout.yaml": {
		"containers:\n  - name: checkout\n    image: registry.example.com/checkout:2.3.0\n    ports: [8080]\n",
		"containers:\n  - name: checkout\n    image: registry.example.com/checkout:2.4.1\n    ports: [8080]\n",
	},
	"docs/flags.md": {"| `--port` | Where to listen |\n", "| `--port` | Where to listen |\n| `--tls-cert` | The certificate, as PEM |\n| `--tls-key` | Its key |\n"},
	"docs/start.md": {"shop serve --addr :8080\n", "shop serve --port 8080\n"},
	"parser/lexer.go": {
		"func (l *lexer) quoted() string {\n\tend := l.skipTo('\"')\n\treturn l.source[l.start+1 : end-1]\n}\n",
		"func (l *lexer) quoted() string {\n\tend := l.skipTo('\"')\n\treturn l.source[l.start+1 : end]\n}\n",
	},
	"go.mod": {"require gopkg.in/yaml.v2 v2.4.0\n", "require gopkg.in/yaml.v3 v3.0.1\n"},
	"queue/queue_test.go": {
		"\tq.Close()\n\ttime.Sleep(10 * time.Millisecond)\n\tif q.Len() != 0 {\n",
		"\tq.Close()\n\t<-q.Drained()\n\tif q.Len() != 0 {\n",
	},
	"CHANGELOG.md":  {"# Changes\n\n", "# Changes\n\n## 2.4.0\n\n- Serve TLS directly.\n- Reads from the cache are 18% faster.\n\n"},
	"notes/demo.md": {"", "# Notes\n\nA scripted agent pretended to write this.\n"},
}

// printouts are what each command prints, a line at a time.
var printouts = map[string]string{
	"psql -f 0042.sql":           "SET\nNOTICE:  building index \"orders_customer_id\"\nNOTICE:  waiting for transaction 88213 to finish\n",
	"kubectl diff -f deploy/":    "-    image: registry.example.com/checkout:2.3.0\n+    image: registry.example.com/checkout:2.4.1\n",
	"slo status checkout":        "availability  99.97%  budget left 71%\nlatency p99   212ms   budget left 64%\n",
	"go test ./retry":            "ok      shop/retry      0.412s\n",
	"golangci-lint run ./parser": "0 issues.\n",
	"go test ./...": "ok      shop/billing    0.731s\nok      shop/cache      1.204s\nok      shop/checkout   2.018s\nok      shop/config     0.052s\n" +
		"ok      shop/parser     0.318s\nok      shop/queue      0.977s\nok      shop/retry      0.409s\nok      shop/store      3.140s\n",
	"go test -bench . ./cache":   "BenchmarkRead-8     4120331    291 ns/op\nBenchmarkWrite-8    1002215   1184 ns/op\nPASS\n",
	"benchstat old.txt new.txt":  "Read-8    355ns → 291ns   -18.03%\nWrite-8   1.19µs → 1.18µs   ~\n",
	"make dist":                  "dist/shop-linux-amd64.tar.gz\ndist/shop-linux-arm64.tar.gz\ndist/shop-darwin-amd64.tar.gz\ndist/shop-darwin-arm64.tar.gz\n",
	"go test -count 200 ./queue": "ok      shop/queue      14.206s\n",
	"git log v2.3.0..":           "9f2c1ab Serve TLS directly\n41d07ce Read from the cache without a lock\nc7e9b20 Fix the last byte of a string\n",
	"git status":                 "On branch main\nnothing to commit, working tree clean\n",
	"make check":                 "go vet ./...\ngo test ./...\nok      shop    1.870s\n",

	"kubectl rollout restart deploy/checkout": "deployment.apps/checkout restarted\n",
}

const testsAnswer = "Fixed lexer.go; 412 tests pass.\n\n" +
	"## Cause\n\n`skipTo` returns the index **of** the closing quote, and a slice's end is already exclusive:\n\n" +
	"```go\nreturn l.source[l.start+1 : end] // was end-1\n```\n\n" +
	"| Check | Before | After |\n|---|--:|--:|\n| Tests failing | 3 | 0 |\n| Lint findings | 0 | 0 |\n"

const reviewAnswer = "Approved, with one note: cap the jitter.\n\n" +
	"- `Next` adds up to **100%** jitter *after* the cap, so a wait can be twice `MaxDelay`.\n- The tests cover the first five attempts only.\n"
