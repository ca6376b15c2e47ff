package acptest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// callTool starts a stdio MCP server as an agent would, and returns the text of one tool call.
func callTool(servers []MCPServer, name, tool, input string) (text string, err error) {
	i := slices.IndexFunc(servers, func(s MCPServer) bool { return s.Name == name })
	if i < 0 {
		return "", fmt.Errorf("acptest: the session has no MCP server %q", name)
	}
	server := exec.Command(servers[i].Command, servers[i].Args...)
	server.Env, server.Stderr = os.Environ(), os.Stderr
	for _, variable := range servers[i].Env {
		server.Env = append(server.Env, variable.Name+"="+variable.Value)
	}
	stdin, inErr := server.StdinPipe()
	stdout, outErr := server.StdoutPipe()
	if err := cmp.Or(inErr, outErr, server.Start()); err != nil {
		return "", err
	}
	defer stdin.Close()
	requests, responses := json.NewEncoder(stdin), json.NewDecoder(stdout)
	call := func(id int, method string, params object) (string, error) {
		if err := requests.Encode(object{"jsonrpc": "2.0", "id": id, "method": method, "params": params}); err != nil {
			return "", err
		}
		return readResult(responses, id)
	}
	hello := object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "acptest", "version": "1"}}
	if _, err := call(1, "initialize", hello); err != nil {
		return "", err
	}
	if err := requests.Encode(object{"jsonrpc": "2.0", "method": "notifications/initialized"}); err != nil {
		return "", err
	}
	return call(2, "tools/call", object{"name": tool, "arguments": json.RawMessage(input)})
}

func readResult(responses *json.Decoder, id int) (text string, err error) {
	for {
		var response struct {
			ID     int
			Method string
			Error  json.RawMessage
			Result struct{ Content []struct{ Text string } }
		}
		switch err := responses.Decode(&response); {
		case err != nil:
			return "", fmt.Errorf("acptest: reading the MCP server: %w", err)
		case response.Method != "" || response.ID != id:
			continue
		case response.Error != nil:
			return "", fmt.Errorf("acptest: the MCP server refused: %s", response.Error)
		}
		for _, item := range response.Result.Content {
			text += item.Text
		}
		return text, nil
	}
}
