//go:build interop

package worker

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var scriptedCall = regexp.MustCompile(`(?m)^CALL (\S+) (.*)$`)

type chatMessage struct {
	Role    string
	Content json.RawMessage
}

func (m chatMessage) text() (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
		for _, part := range parts {
			text += part.Text + "\n"
		}
	}
	return text
}

// fakeModel is an OpenAI-compatible endpoint. It makes the tool call of each "CALL tool {json}" line
// of the prompt in turn, and then repeats what the tools said.
func fakeModel(w http.ResponseWriter, r *http.Request) {
	var chat struct {
		Messages []chatMessage
		Tools    []json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&chat); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var calls [][]string
	var results []string
	for _, m := range chat.Messages {
		switch m.Role {
		case "user":
			calls = append(calls, scriptedCall.FindAllStringSubmatch(m.text(), -1)...)
		case "tool":
			results = append(results, m.text())
		}
	}
	type object = map[string]any
	delta, finish := object{"role": "assistant", "content": "Done. " + strings.Join(results, "\n")}, "stop"
	if next := len(results); next < len(calls) && len(chat.Tools) > 0 {
		function := object{"name": calls[next][1], "arguments": calls[next][2]}
		call := object{"index": 0, "id": fmt.Sprint("call_", next), "type": "function", "function": function}
		delta, finish = object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, chunk := range []object{
		{"choices": []object{{"index": 0, "delta": delta}}},
		{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}, "usage": object{"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1020}},
	} {
		encoded, _ := json.Marshal(chunk)
		fmt.Fprintf(w, "data: %s\n\n", encoded)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
