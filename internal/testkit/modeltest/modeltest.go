// Package modeltest is a scripted model for real agents. It speaks the streaming APIs of Anthropic,
// Gemini, OpenAI's chat completions and OpenAI's responses.
//
// The script is part of the prompt: [[step ;; step ;; ...]]. The last script of a conversation is
// played, one step for each call, and after its last step the model says "All done."
//
//	sh COMMAND        run a command
//	escalate COMMAND  the same, but Codex is asked to run it outside its sandbox
//	loop COMMAND      run a command, and again on every later call
//	write PATH TEXT   write a file, in which \n is a line break
//	tool NAME JSON    call any tool
//	note TEXT         say this before the next step, in the same call
//	say TEXT          answer, in which \n is a line break
//	cut TEXT          answer, and stop at the limit on tokens
//	refuse TEXT       answer, and stop with a refusal
//	err STATUS        fail with this HTTP status
//	hang              never answer
//
// Every call is billed [InputTokens] and [OutputTokens].
package modeltest

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// What each call is billed.
const (
	InputTokens  = 10_000
	OutputTokens = 500
)

const maxRequestBytes = 32 << 20

var (
	scriptPattern    = regexp.MustCompile(`(?s)\[\[((?:sh|escalate|loop|write|tool|note|say|cut|refuse|err|hang)\b.*?)\]\]`)
	directoryPattern = regexp.MustCompile(`(?:[Ww]orking directory: |<cwd>)(/[^\s<]+)`)
)

type object = map[string]any

// Model is an [http.Handler]. The zero one is ready.
type Model struct {
	mu    sync.Mutex
	calls int
	last  string
}

// Calls counts the calls so far.
func (m *Model) Calls() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls
}

// Heard returns all the text of the last call that offered tools.
func (m *Model) Heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

// step is what one call answers.
type step struct {
	verb, argument string
	note           string
	id             string
	dir            string // where the agent says that it works
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request object
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes))
	if json.Unmarshal(body, &request) != nil || strings.Contains(strings.ToLower(r.URL.Path), "tokens") {
		writeJSON(w, http.StatusOK, object{"data": []object{}, "models": []object{}, "input_tokens": 100, "totalTokens": 100})
		return
	}
	s := m.next(request)
	switch path := r.URL.Path; {
	case s.verb == "hang":
		<-r.Context().Done()
	case s.verb == "err":
		status, _ := strconv.Atoi(s.argument)
		writeJSON(w, status, object{"type": "error", "error": object{"type": "api_error", "code": status, "message": "the scripted model says " + s.argument}})
	case strings.HasSuffix(path, "/chat/completions"):
		answerChat(w, s)
	case strings.HasSuffix(path, "/messages"):
		answerAnthropic(w, s, request)
	case strings.HasSuffix(path, "/responses"):
		answerResponses(w, s)
	default:
		answerGemini(w, s, strings.Contains(path, "stream"))
	}
}

func (m *Model) next(request object) step {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls++
	// A call with no tools is the agent's own: it wants a title, or Gemini wants a verdict in JSON.
	s := step{verb: "say", argument: `{"next_speaker":"user","complexity_reasoning":"x","complexity_score":1}`}
	if tools, _ := request["tools"].([]any); len(tools) > 0 {
		var c conversation
		for _, key := range []string{"system", "instructions", "systemInstruction", "messages", "contents", "input"} {
			c.read(request[key])
		}
		m.last, s = c.text.String(), stepOf(c.script, c.results)
		if found := directoryPattern.FindStringSubmatch(m.last); found != nil {
			s.dir = found[1]
		}
	}
	s.id = "call_" + strconv.Itoa(m.calls)
	return s
}

// conversation is what matters of a request, in any of the four APIs.
type conversation struct {
	text    strings.Builder
	script  string // the last
	results int    // of tools, since the script
}

func (c *conversation) read(part any) {
	switch part := part.(type) {
	case string:
		c.text.WriteString(part + "\n")
		if scripts := scriptPattern.FindAllStringSubmatch(part, -1); scripts != nil && scripts[len(scripts)-1][1] != c.script {
			c.script, c.results = scripts[len(scripts)-1][1], 0
		}
	case []any:
		for _, item := range part {
			c.read(item)
		}
	case object:
		kind, _ := part["type"].(string)
		if part["role"] == "tool" || kind == "tool_result" || strings.HasSuffix(kind, "_call_output") || part["functionResponse"] != nil {
			c.results++
		}
		for _, value := range part {
			c.read(value)
		}
	}
}

func stepOf(script string, played int) step {
	var steps []step
	note := ""
	for line := range strings.SplitSeq(script, ";;") {
		verb, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
		if verb == "note" {
			note = argument
		} else if verb != "" {
			steps, note = append(steps, step{verb: verb, argument: argument, note: note}), ""
		}
	}
	if loop := slices.IndexFunc(steps, func(s step) bool { return s.verb == "loop" }); loop >= 0 {
		played = min(played, loop)
	}
	if played >= len(steps) {
		return step{verb: "say", argument: "All done."}
	}
	return steps[played]
}

func (s step) text() string {
	if s.verb == "say" || s.verb == "cut" || s.verb == "refuse" {
		return s.note + strings.ReplaceAll(s.argument, `\n`, "\n")
	}
	return s.note
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
