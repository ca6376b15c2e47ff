package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"inflight/internal/config"
	"inflight/internal/node/proc"
)

// Transport says how an agent reaches an MCP server.
type Transport string

// The transports of ACP. Every agent has Stdio; it declares the others.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// MCPServer is an MCP server to offer to an agent.
type MCPServer struct {
	Name      string    `json:"name"`
	Transport Transport `json:"type"`
	Command   string    `json:"command"` // with Args and Env, for Stdio
	Args      []string  `json:"args"`
	Env       pairs     `json:"env"`
	URL       string    `json:"url"` // with Headers, for HTTP and SSE
	Headers   pairs     `json:"headers"`
}

// servers is an object by name, or ACP's array of named entries.
type servers map[string]MCPServer

func (s *servers) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*map[string]MCPServer)(s))
	}
	var list []MCPServer
	err := json.UnmarshalDecode(decoder, &list)
	*s = servers{}
	for _, server := range list {
		(*s)[server.Name] = server
	}
	return err
}

// completed returns the entry with its name and its transport, if it is usable.
func (s MCPServer) completed(name string) (MCPServer, error) {
	if err := config.CheckName("server", name); err != nil {
		return s, err
	}
	s.Name = name
	if s.URL != "" {
		s.Transport = cmp.Or(s.Transport, HTTP)
	}
	s.Transport = cmp.Or(s.Transport, Stdio)
	local := s.Transport == Stdio && s.Command != "" && s.URL == ""
	remote := (s.Transport == HTTP || s.Transport == SSE) && s.URL != "" && s.Command == ""
	if !local && !remote {
		return s, fmt.Errorf(`MCP server %q needs either a command, or a url with the type "http" or "sse"`, name)
	}
	return s, checkEnv(s.Env)
}

// located returns a copy whose command is absolute, as ACP asks. One that cannot be found is left for the agent to report.
func (s MCPServer) located(dir string, env []string) MCPServer {
	s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	if s.Command == "" || filepath.IsAbs(s.Command) {
		return s
	}
	if strings.Contains(s.Command, "/") {
		s.Command = filepath.Join(dir, s.Command)
		return s
	}
	search, _ := proc.Lookup(env, "PATH")
	for _, entry := range filepath.SplitList(search) {
		if path, err := exec.LookPath(filepath.Join(entry, s.Command)); err == nil && filepath.IsAbs(entry) {
			s.Command = path
			break
		}
	}
	return s
}
