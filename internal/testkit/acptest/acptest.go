// Package acptest is a real ACP agent process for tests, which does and gets wrong whatever its
// prompt says. It writes the protocol by hand, so that it shares no mistake with our client.
//
// A binary that imports this package becomes the agent when it is run with the arguments that
// [Command] returns; no TestMain is needed.
//
// Each line of the prompt that starts with @ is a directive, run in order; the turn then ends with
// end_turn. Other lines are ignored, and a prompt with no directive is echoed. A last argument
// runs to the end of the line, and may be a quoted Go string.
//
//	@reply TEXT          one message chunk
//	@repeat N TEXT       one chunk that holds TEXT N times
//	@burst N             N chunks of "x", as fast as they can be written
//	@plan A|B|C          a plan whose first step is in progress
//	@usage TOKENS COST   a usage update, in USD
//	@tool KIND TITLE     a tool call that completes
//	@edit PATH           a tool call that really writes PATH, and completes
//	@hang [TITLE]        wait for session/cancel; with a title, inside an execute tool call
//	@ask TITLE           ask permission to execute; replies "permission: " and the chosen option
//	                     (once, always, reject) or "cancelled"
//	@question JSON       ask a question with these params; replies "answer: " and the result
//	@steered             wait for a message in mid-turn; replies "steered: " and its text
//	@wait FILE           wait until FILE exists
//	@sleep DURATION      wait
//	@run SCRIPT          run sh -c SCRIPT and reply with its output
//	@call SERVER TOOL JSON  call a tool of one of the session's MCP servers and reply with its text
//	@seen                reply with a [Seen] as JSON; @env, @cwd and @mcp reply with one part of it
//	@pid FILE            write the agent's pid to FILE
//	@detach FILE         start a child in its own session that ignores SIGTERM; write its pid to FILE
//	@ignore-cancel       from now on ignore session/cancel, SIGTERM and the end of stdin
//	@raw LINE            write LINE to stdout as it is
//	@request JSON        send this request as it is and reply with the response
//	@stderr TEXT         write a line to stderr
//	@stop REASON         end the turn with this stopReason
//	@empty               end the turn with zero output tokens
//	@fail MESSAGE        end the turn with a JSON-RPC error
//	@exit CODE           exit at once
package acptest

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"inflight/internal/testkit"
)

// Flags for [Command], for faults that come before any prompt.
const (
	NeedsLogin      = "--needs-login"       // session/new fails with ACP's authentication error
	NotACP          = "--not-acp"           // prints a usage message and exits
	Mute            = "--mute"              // never answers
	Deaf            = "--deaf"              // stops reading after session/new
	NoConfigOptions = "--no-config-options" // refuses session/set_config_option
	HasModes        = "--has-modes"         // starts in the mode auto, and takes default and plan by session/set_mode
	NeedsKey        = "--needs-key"         // session/new fails until authenticate, which needs TEST_API_KEY
	Chatty          = "--chatty"            // follows session/new with a banner, and offers the command /review
	Steers          = "--steers"            // takes messages in mid-turn, which @steered waits for
	Resumes         = "--resumes"           // offers session/resume, of a session that it has filed in its directory
	Loads           = "--loads"             // offers session/load, and plays an edit and a reply back
	Named           = "--name="             // followed by the name that it gives itself
	LogTo           = "--log="              // followed by a file, to which every line read is appended
)

const (
	agentArgument = "acptest-agent"
	childArgument = "acptest-child"
	lifetime      = 10 * time.Minute // nothing lingers for ever after a failed test
	pollInterval  = 5 * time.Millisecond
)

func init() {
	if len(os.Args) < 2 {
		return
	}
	switch os.Args[1] {
	case agentArgument:
		time.AfterFunc(lifetime, func() { syscall.Exit(1) })
		syscall.Exit(serve(os.Args[2:])) // os.Exit would sleep a second under the race detector
	case childArgument:
		linger(os.Args[2])
	}
}

// Command returns the command line that runs the agent: the running binary, then its arguments.
// Arguments that are not flags are ignored, and show in [Seen].
func Command(flags ...string) []string {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return append([]string{path, agentArgument}, flags...)
}

// Seen is what the agent was given.
type Seen struct {
	Args       []string          `json:"args"`
	Env        map[string]string `json:"env"`
	Dir        string            `json:"dir"` // of the process
	Cwd        string            `json:"cwd"` // of the session
	MCPServers []MCPServer       `json:"mcpServers"`
	Options    map[string]string `json:"options"`
	Mode       string            `json:"mode"`
	Resumed    bool              `json:"resumed"`
	Blocks     []string          `json:"blocks"` // of this prompt
}

// MCPServer is an entry of session/new.
type MCPServer struct {
	Name    string   `json:"name"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
	Env     []Pair   `json:"env"`
	URL     string   `json:"url,omitzero"`
	Headers []Pair   `json:"headers,omitzero"`
}

// Pair is a variable or a header.
type Pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Pid waits for the file of a @pid or @detach directive and returns the pid in it.
func Pid(t testkit.T, file string) (pid int) {
	t.Helper()
	testkit.Eventually(t, "the agent writes "+file, func() bool {
		content, _ := os.ReadFile(file)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(content)))
		return pid > 0
	})
	return pid
}

// Alive reports whether a process is running. A zombie that nothing reaps is not.
func Alive(pid int) bool {
	if stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// AwaitGone waits until none of the processes is running.
func AwaitGone(t testkit.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		testkit.Eventually(t, "process "+strconv.Itoa(pid)+" is gone", func() bool { return !Alive(pid) })
	}
}
