package mcp

import (
	"context"
	"errors"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// schemaFailure matches the library's account of bad input: a trail through the schema, and then the cause.
var schemaFailure = regexp.MustCompile(`(?s)^validating "arguments": validating root: (?:validating /properties/(\w+)\S*: )*(.*)`)

// rightCalls show a model how to mend its call.
var rightCalls = map[string]string{
	spawnTool.Name: `{"prompt":"TASK","target":{"name":"WORKER"}} or {"prompt":"TASK","target":{"labels":{"KEY":"VALUE"}}}; ` +
		"list_agents shows names and labels, and deadline_secs is at least 1",
	checkTool.Name:  `{"handle":"HANDLE"}, with the handle that spawn_agent returned`,
	cancelTool.Name: `{"handle":"HANDLE","reason":"WHY"}, with the handle that spawn_agent returned`,
	listTool.Name:   `{}`,
}

// explainMistakes is middleware that has a schema failure name the field and show a call that works.
func explainMistakes(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		call, isCall := request.(*sdk.CallToolRequest)
		answer, _ := result.(*sdk.CallToolResult)
		if isCall && answer != nil && answer.GetError() != nil {
			if parts := schemaFailure.FindStringSubmatch(answer.GetError().Error()); parts != nil {
				answer.Content = nil
				answer.SetError(mistake(call.Params.Name, parts[1], parts[2]))
			}
		}
		return result, err
	}
}

func mistake(tool, field, cause string) error {
	if strings.HasPrefix(cause, "oneOf: ") {
		cause = "it must set exactly one of name or labels"
	}
	if field == "" {
		field = "arguments"
	}
	return errors.New("invalid " + field + ": " + cause + "\nFix: call " + tool + " with " + rightCalls[tool])
}
