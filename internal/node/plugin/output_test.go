package plugin

import (
	"strings"
	"testing"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

var badOutputs = map[string]string{
	"hunter2":                       "does not start with {",
	"{\"env\": {},\n}":              "a trailing comma on line 1",
	"null":                          "does not start with {",
	`[{}]`:                          "does not start with {",
	"{}\n{}":                        "bad JSON on line 2",
	`{"env": {"A": "hunter2`:        "bad JSON on line 1",
	`{"env": {}, "env": {}}`:        "/env appears twice",
	`{"env": {"A": ["hunter2"]}}`:   "/env/A must be a string",
	`{"env": "hunter2"}`:            "/env must be an object",
	`{"env": {"A=hunter2": ""}}`:    "without =",
	`{"env": {"A": "\u0000"}}`:      "NUL",
	`{"mcpServers": {}}`:            "unknown field /mcpServers",
	`{"mcp_servers": {"s": {}}}`:    "needs either a command",
	`{"mcp_servers": [{"url":""}]}`: "server name",
	`{"profiles": {"": {}}}`:        "profile name",

	`{"profiles": {"p": {"args": "hunter2"}}}`:                 "/profiles/p/args must be an array",
	`{"profiles": {"p": {"permission": "deny"}}}`:              "unknown field /profiles/p/permission",
	`{"profiles": {"p": {"permissions": "never"}}}`:            "allow ask deny",
	`{"mcp_servers": {"s": {"command": "x", "token": "abc"}}}`: "unknown field /mcp_servers/s/token",
}

var serverForms = []string{
	`{"mcp_servers": {"db": {"command": "x", "env": {"A": "1"}}, "web": {"url": "u", "headers": {"H": "2"}}}}`,
	"\ufeff{\"mcp_servers\": [\r\n" + `{"name": "db", "command": "x", "env": [{"name": "A", "value": "1"}]},
		{"name": "web", "type": "http", "url": "u", "headers": [{"name": "H", "value": "2"}]}]}` + "\r\n",
}

func TestBadOutputNamesTheCauseAndNoValue(t *testing.T) {
	for output, words := range badOutputs {
		if _, err := parseOutput([]byte(output)); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", output, err, words)
		}
	}
}

func TestServersMayBeAnObjectOrACPsArray(t *testing.T) {
	for _, output := range serverForms {
		gave, err := parseOutput([]byte(output))
		testkit.Same(t, err, nil)
		testkit.Same(t, gave.Servers, servers{
			"db":  {Name: "db", Transport: Stdio, Command: "x", Env: pairs{"A": "1"}},
			"web": {Name: "web", Transport: HTTP, URL: "u", Headers: pairs{"H": "2"}},
		})
	}
}

func FuzzOutput(f *testing.F) {
	for output := range badOutputs {
		f.Add([]byte(output))
	}
	for _, output := range append(serverForms, " \n", `{"profiles": {"default": {"permissions": "allow"}, "p": null}, "env": null}`) {
		f.Add([]byte(output))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		gave, err := parseOutput(output)
		if err != nil {
			if len(err.Error()) > 2048 {
				t.Fatalf("an error of %d bytes", len(err.Error()))
			}
			return
		}
		a := activation{file: settings{agent: config.Agent{Command: "agent", Permissions: config.Ask}}, steps: []*step{{state: wire.PluginReady, gave: gave}}}
		lease := Lease{generation: a.generationLocked()}
		for _, name := range lease.generation.profileNames() {
			launch, err := lease.Resolve(name)
			if err != nil || launch.Command == "" || launch.Permissions == config.Allow || strings.Contains(strings.Join(launch.Env, ""), "\x00") {
				t.Fatalf("%+v, %v", launch, err)
			}
		}
	})
}
