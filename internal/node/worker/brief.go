package worker

import (
	"maps"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/internal/node/plugin"
	"inflight/model/wire"
)

// senderContext is the first block of every prompt, as OpenAB writes it.
func senderContext(a wire.Assignment) string {
	encoded, _ := wire.Marshal(struct { // strings and a time always encode
		Schema   string            `json:"schema"`
		ID       wire.DelegationID `json:"delegation_id"`
		From     wire.AgentID      `json:"from"`
		Chain    []wire.AgentID    `json:"chain"`
		Deadline wire.Time         `json:"deadline"`
	}{"openab.delegation.v1", a.DelegationID, a.From, a.Chain, a.Deadline})
	return "<sender_context>\n" + string(encoded) + "\n</sender_context>"
}

// instructions go in a block of their own: the prompt is the one channel that every agent reads.
func instructions(text string) string {
	if text == "" {
		return ""
	}
	return "<instructions>\n" + text + "\n</instructions>"
}

func mcpServers(servers []plugin.MCPServer) []sdk.McpServer {
	entries := make([]sdk.McpServer, len(servers))
	for i, s := range servers {
		headers := listed(s.Headers, func(name, value string) sdk.HttpHeader { return sdk.HttpHeader{Name: name, Value: value} })
		switch s.Transport {
		case plugin.HTTP:
			entries[i].Http = &sdk.McpServerHttpInline{Type: string(s.Transport), Name: s.Name, Url: s.URL, Headers: headers}
		case plugin.SSE:
			entries[i].Sse = &sdk.McpServerSseInline{Type: string(s.Transport), Name: s.Name, Url: s.URL, Headers: headers}
		default:
			env := listed(s.Env, func(name, value string) sdk.EnvVariable { return sdk.EnvVariable{Name: name, Value: value} })
			entries[i].Stdio = &sdk.McpServerStdio{Name: s.Name, Command: s.Command, Args: append([]string{}, s.Args...), Env: env}
		}
	}
	return entries
}

// listed never returns nil: agents refuse a null list.
func listed[T any](values map[string]string, pair func(name, value string) T) []T {
	list := make([]T, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, pair(name, values[name]))
	}
	return list
}
