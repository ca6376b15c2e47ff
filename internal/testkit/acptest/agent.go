package acptest

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const sessionID = "session-1"

type object = map[string]any

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		SessionID  string                  `json:"sessionId"`
		Cwd        string                  `json:"cwd"`
		MCPServers []MCPServer             `json:"mcpServers"`
		ConfigID   string                  `json:"configId"`
		ModeID     string                  `json:"modeId"`
		MethodID   string                  `json:"methodId"`
		Value      string                  `json:"value"`
		Prompt     []struct{ Text string } `json:"prompt"`
	} `json:"params"`
}

type agent struct {
	seen      Seen
	stubborn  atomic.Bool
	cancelled chan struct{}
	cancel    func()
	responses chan []byte
	steered   chan string
	inTurn    atomic.Bool
	calls     int
	loggedIn  bool
	writing   sync.Mutex
}

func serve(args []string) (exitCode int) {
	a := &agent{cancelled: make(chan struct{}), steered: make(chan string, 1024), responses: make(chan []byte, 1024)}
	a.cancel = sync.OnceFunc(func() { close(a.cancelled) })
	a.seen = Seen{Args: args, Env: map[string]string{}, Options: map[string]string{}}
	a.seen.Dir, _ = os.Getwd()
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		a.seen.Env[name] = value
	}
	if a.has(NotACP) {
		fmt.Println("Welcome to some other tool")
		fmt.Fprintln(os.Stderr, "usage: tool [options] FILE")
		return 2
	}
	log := a.openLog()
	for input := bufio.NewReader(os.Stdin); ; {
		line, err := input.ReadBytes('\n')
		if err != nil {
			break
		}
		_, _ = log.Write(line)
		var m message
		if json.Unmarshal(line, &m) == nil && !a.has(Mute) {
			a.handle(m, line)
		}
	}
	if a.stubborn.Load() {
		time.Sleep(lifetime)
	}
	return 0
}

func (a *agent) has(flag string) bool { return slices.Contains(a.seen.Args, flag) }

// value returns what follows a flag, or "".
func (a *agent) value(flag string) string {
	for _, arg := range a.seen.Args {
		if value, ok := strings.CutPrefix(arg, flag); ok {
			return value
		}
	}
	return ""
}

func (a *agent) openLog() io.Writer {
	if file, err := os.OpenFile(a.value(LogTo), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		return file
	}
	return io.Discard
}

func (a *agent) handle(m message, line []byte) {
	switch {
	case m.Method == "":
		a.responses <- line
	case m.Method == "initialize":
		methods := []object{{"id": "login", "name": "Log in", "description": "Run `acptest login`"}}
		if a.has(NeedsKey) {
			methods = append(methods, object{"id": "api-key", "name": "API key"})
		}
		a.answer(m, object{
			"protocolVersion": 1, "agentInfo": object{"name": cmp.Or(a.value(Named), "acptest"), "version": "1"},
			"agentCapabilities": object{"mcpCapabilities": object{"http": true}, "loadSession": a.has(Loads), "sessionCapabilities": a.sessionCapabilities()},
			"_meta":             object{"steering": object{"supported": a.has(Steers)}},
			"authMethods":       methods,
		})
	case m.Method == "authenticate" && m.Params.MethodID == "api-key" && os.Getenv("TEST_API_KEY") != "":
		a.loggedIn = true
		a.answer(m, object{})
	case m.Method == "session/new" && (a.has(NeedsLogin) || a.has(NeedsKey) && !a.loggedIn):
		fmt.Fprintln(os.Stderr, "no credentials found")
		a.refuse(m, -32000, "Authentication required")
	case m.Method == "session/new":
		a.openSession(m)
	case m.Method == "session/resume" && a.has(Resumes), m.Method == "session/load" && a.has(Loads):
		a.resume(m)
	case m.Method == "_session/steering" && a.has(Steers):
		a.steer(m)
	case m.Method == "session/set_mode" && a.has(HasModes) && slices.Contains([]string{"default", "plan"}, m.Params.ModeID):
		a.seen.Mode = m.Params.ModeID
		a.answer(m, object{})
	case m.Method == "session/set_config_option" && !a.has(NoConfigOptions):
		a.seen.Options[m.Params.ConfigID] = m.Params.Value
		a.answer(m, object{"configOptions": []object{}})
	case m.Method == "session/prompt":
		a.inTurn.Store(true)
		go a.turn(m)
	case m.Method == "session/cancel":
		if !a.stubborn.Load() {
			a.cancel()
		}
	case m.ID != nil:
		a.refuse(m, -32601, "Method not found")
	}
}

func (a *agent) openSession(m message) {
	a.seen.Cwd, a.seen.MCPServers = m.Params.Cwd, m.Params.MCPServers
	opened := object{"sessionId": sessionID}
	if a.has(HasModes) {
		a.seen.Mode = "auto"
		opened["modes"] = object{"currentModeId": "auto", "availableModes": []object{{"id": "auto"}, {"id": "default"}, {"id": "plan"}}}
	}
	reply := encode(object{"jsonrpc": "2.0", "id": m.ID, "result": opened})
	if a.has(Chatty) {
		reply += "\n" + chunkLine("Welcome!") + "\n" + updateLine("available_commands_update", object{"availableCommands": []object{{"name": "review"}}})
	}
	a.write(reply)
	if a.has(Deaf) {
		time.Sleep(lifetime)
	}
}

func (a *agent) write(line string) {
	a.writing.Lock()
	defer a.writing.Unlock()
	_, _ = os.Stdout.WriteString(line + "\n")
}

func (a *agent) send(frame object) {
	frame["jsonrpc"] = "2.0"
	a.write(encode(frame))
}

func (a *agent) answer(to message, result object) { a.send(object{"id": to.ID, "result": result}) }

func (a *agent) refuse(to message, code int, why string) {
	a.send(object{"id": to.ID, "error": object{"code": code, "message": why}})
}

func updateLine(kind string, fields object) string {
	fields["sessionUpdate"] = kind
	return encode(object{"jsonrpc": "2.0", "method": "session/update", "params": object{"sessionId": sessionID, "update": fields}})
}

func chunkLine(text string) string {
	return updateLine("agent_message_chunk", object{"content": object{"type": "text", "text": text}})
}

func (a *agent) update(kind string, fields object) { a.write(updateLine(kind, fields)) }

func (a *agent) say(text string) { a.write(chunkLine(text)) }

func encode(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
