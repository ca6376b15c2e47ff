package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
)

// toolCall is zero for a step that calls no tool.
type toolCall struct {
	name      string
	arguments object
}

// toolset is how one agent runs a command and writes a file.
type toolset struct {
	shell func(command string, escalate bool) toolCall
	write func(path, content string) toolCall
}

func plainToolset(shell, write, pathArgument string) toolset {
	return toolset{
		shell: func(command string, _ bool) toolCall {
			return toolCall{shell, object{"command": command, "description": "Run it"}}
		},
		write: func(path, content string) toolCall {
			return toolCall{write, object{pathArgument: path, "content": content}}
		},
	}
}

var (
	opencodeTools = plainToolset("bash", "write", "filePath")
	claudeTools   = plainToolset("Bash", "Write", "file_path")
	geminiTools   = plainToolset("run_shell_command", "write_file", "file_path")
	codexTools    = toolset{
		shell: func(command string, escalate bool) toolCall {
			call := toolCall{"exec_command", object{"cmd": command, "yield_time_ms": 30_000}}
			if escalate {
				call.arguments["sandbox_permissions"], call.arguments["justification"] = "require_escalated", "It has to write."
			}
			return call
		},
		write: func(path, content string) toolCall {
			added := "+" + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
			patch := "apply_patch <<'END'\n*** Begin Patch\n*** Add File: " + path + "\n" + added + "\n*** End Patch\nEND"
			return toolCall{"exec_command", object{"cmd": patch}}
		},
	}
)

func (s step) call(tools toolset) (call toolCall) {
	first, rest, _ := strings.Cut(s.argument, " ")
	switch s.verb {
	case "sh", "loop", "escalate":
		return tools.shell(s.argument, s.verb == "escalate")
	case "write":
		return tools.write(filepath.Join(s.dir, first), strings.ReplaceAll(rest, `\n`, "\n")+"\n")
	case "tool":
		call.name = first
		_ = json.Unmarshal([]byte(rest), &call.arguments) // the agent reports arguments that are missing
	}
	return call
}

// finish picks an API's word for how the answer ends.
func (s step) finish(call toolCall, normal, tool, cut, refused string) string {
	if call.name != "" {
		return tool
	}
	return cmp.Or(map[string]string{"cut": cut, "refuse": refused}[s.verb], normal)
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // it was decoded from JSON, or is made of strings and numbers
	return string(encoded)
}

// event writes one server-sent event, named if its data has a type.
func event(w http.ResponseWriter, data object) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name, typed := data["type"]; typed {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", encode(data))
}

func answerChat(w http.ResponseWriter, s step) {
	call, delta := s.call(opencodeTools), object{"role": "assistant", "content": s.text()}
	if call.name != "" {
		delta["tool_calls"] = []object{{"index": 0, "id": s.id, "type": "function", "function": object{"name": call.name, "arguments": encode(call.arguments)}}}
	}
	event(w, object{"choices": []object{{"index": 0, "delta": delta}}})
	event(w, object{
		"choices": []object{{"index": 0, "delta": object{}, "finish_reason": s.finish(call, "stop", "tool_calls", "length", "content_filter")}},
		"usage":   object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens},
	})
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func answerAnthropic(w http.ResponseWriter, s step, request object) {
	message := object{
		"id": "msg_" + s.id, "type": "message", "role": "assistant", "model": request["model"], "content": []object{},
		"usage": object{"input_tokens": InputTokens, "output_tokens": 1},
	}
	if request["stream"] != true {
		message["content"], message["stop_reason"] = []object{{"type": "text", "text": cmp.Or(s.text(), "ok")}}, "end_turn"
		writeJSON(w, http.StatusOK, message)
		return
	}
	event(w, object{"type": "message_start", "message": message})
	index := 0
	block := func(start, delta object) {
		event(w, object{"type": "content_block_start", "index": index, "content_block": start})
		event(w, object{"type": "content_block_delta", "index": index, "delta": delta})
		event(w, object{"type": "content_block_stop", "index": index})
		index++
	}
	if text := s.text(); text != "" {
		block(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": text})
	}
	call := s.call(claudeTools)
	if call.name != "" {
		block(object{"type": "tool_use", "id": "toolu_" + s.id, "name": call.name, "input": object{}}, object{"type": "input_json_delta", "partial_json": encode(call.arguments)})
	}
	reason := s.finish(call, "end_turn", "tool_use", "max_tokens", "refusal")
	event(w, object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": OutputTokens}})
	event(w, object{"type": "message_stop"})
}

func answerGemini(w http.ResponseWriter, s step, streamed bool) {
	var parts []object
	if text := s.text(); text != "" {
		parts = append(parts, object{"text": text})
	}
	call := s.call(geminiTools)
	if call.name != "" {
		parts = append(parts, object{"functionCall": object{"name": call.name, "args": call.arguments}})
	}
	response := object{
		"candidates":    []object{{"index": 0, "content": object{"role": "model", "parts": parts}, "finishReason": s.finish(call, "STOP", "STOP", "MAX_TOKENS", "SAFETY")}},
		"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens},
	}
	if streamed {
		event(w, response)
	} else {
		writeJSON(w, http.StatusOK, response)
	}
}

func answerResponses(w http.ResponseWriter, s step) {
	event(w, object{"type": "response.created", "response": object{"id": s.id}})
	if text := s.text(); text != "" {
		item := object{"type": "message", "role": "assistant", "id": "msg_" + s.id, "content": []object{}}
		event(w, object{"type": "response.output_item.added", "item": item})
		event(w, object{"type": "response.output_text.delta", "item_id": item["id"], "delta": text})
		item["content"] = []object{{"type": "output_text", "text": text}}
		event(w, object{"type": "response.output_item.done", "item": item})
	}
	if call := s.call(codexTools); call.name != "" {
		event(w, object{"type": "response.output_item.done", "item": object{"type": "function_call", "call_id": s.id, "name": call.name, "arguments": encode(call.arguments)}})
	}
	response := object{"id": s.id, "usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}}
	if reason := s.finish(toolCall{}, "", "", "max_output_tokens", "content_filter"); reason != "" {
		response["incomplete_details"] = object{"reason": reason}
		event(w, object{"type": "response.incomplete", "response": response})
		return
	}
	event(w, object{"type": "response.completed", "response": response})
}
