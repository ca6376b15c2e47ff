package plugin

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"inflight/internal/config"
	"inflight/internal/rules/budget"
	"inflight/model/wire"
)

const (
	maxProfiles  = 64
	maxServers   = 64
	maxEnvValues = 1024
	maxEnvName   = 128
)

// contribution is what one plugin adds to a generation. An exec plugin prints it.
type contribution struct {
	Profiles     map[wire.ProfileName]profile `json:"profiles"`
	Servers      servers                      `json:"mcp_servers"`
	Env          pairs                        `json:"env"`
	Instructions string                       `json:"instructions"`
	tools        int
}

// profile is a way to run an agent. Without a command it runs the file's.
type profile struct {
	Command      string             `json:"command"`
	Args         []string           `json:"args"`
	Instructions string             `json:"instructions"`
	Permissions  config.Permissions `json:"permissions"`
	wire.Budget
}

// Unknown names are refused, unlike on the wire: a misspelt "permissions" must not mean "allow".
var strictly = json.RejectUnknownMembers(true)

var trailingComma = regexp.MustCompile(`^,\s*[}\]]`)

// parseOutput reads an exec plugin's stdout. Its errors never repeat a value, which may be a secret.
func parseOutput(output []byte) (contribution, error) {
	var gave contribution
	output = bytes.TrimSpace(bytes.TrimPrefix(output, []byte("\ufeff")))
	if len(output) == 0 {
		return gave, nil
	}
	err := errors.New("it does not start with {")
	if output[0] == '{' {
		err = explain(json.Unmarshal(output, &gave, strictly), output)
	}
	if err == nil {
		err = gave.check()
	}
	if err != nil {
		return contribution{}, fmt.Errorf("invalid output: %w (stdout must be empty or one JSON object; send logs to stderr)", err)
	}
	return gave, nil
}

func explain(err error, output []byte) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset := min(int(syntax.ByteOffset), len(output))
		line := 1 + bytes.Count(output[:offset], []byte("\n"))
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("%.128s appears twice", syntax.JSONPointer)
		}
		if trailingComma.Match(output[offset:]) {
			return fmt.Errorf("a trailing comma on line %d", line)
		}
		return fmt.Errorf("bad JSON on line %d", line)
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %.128s", meaning.JSONPointer)
	case meaning.Err != nil:
		return fmt.Errorf("%.128s: %w", meaning.JSONPointer, meaning.Err)
	case meaning.GoType.Kind() == reflect.String:
		return fmt.Errorf("%.128s must be a string", meaning.JSONPointer)
	case meaning.GoType.Kind() == reflect.Uint64, meaning.GoType.Kind() == reflect.Float64:
		return fmt.Errorf("%.128s must be a number", meaning.JSONPointer)
	case meaning.GoType.Kind() == reflect.Slice:
		return fmt.Errorf("%.128s must be an array", meaning.JSONPointer)
	}
	return fmt.Errorf("%.128s must be an object", meaning.JSONPointer)
}

func (c *contribution) check() error {
	if len(c.Profiles) > maxProfiles || len(c.Servers) > maxServers || len(c.Env) > maxEnvValues {
		return fmt.Errorf("the limits are %d profiles, %d MCP servers and %d variables", maxProfiles, maxServers, maxEnvValues)
	}
	c.Instructions = strings.TrimSpace(c.Instructions)
	for _, name := range slices.Sorted(maps.Keys(c.Profiles)) {
		if err := config.CheckName("profile", name); err != nil {
			return err
		}
		if err := budget.Check(c.Profiles[name].Budget); err != nil {
			return fmt.Errorf("profile %s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		server, err := c.Servers[name].completed(name)
		if err != nil {
			return err
		}
		c.Servers[name] = server
	}
	return checkEnv(c.Env)
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || len(name) > maxEnvName || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf("a variable's name must be 1 to %d bytes without =, and neither it nor its value may hold a NUL", maxEnvName)
		}
	}
	return nil
}

// pairs is an object of strings, or ACP's array of {"name", "value"}.
type pairs map[string]string

func (p *pairs) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*map[string]string)(p))
	}
	var list []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	err := json.UnmarshalDecode(decoder, &list)
	*p = pairs{}
	for _, pair := range list {
		(*p)[pair.Name] = pair.Value
	}
	return err
}
