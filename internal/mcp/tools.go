package mcp

import (
	"encoding/json"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"inflight/model/wire"
)

// The schemas are OpenAB's, with profile, location, queue, priority and a budget added, and the limit on a deadline left to the hub.
var (
	spawnTool = sdk.Tool{
		Name: "spawn_agent",
		Description: "Hand a task to another agent, chosen by name or by labels. Waits and returns how it ended, with its result; " +
			"with async, returns at once with a handle for check_delegation and cancel_delegation.",
		InputSchema: json.RawMessage(fmt.Sprintf(`{
			"type": "object",
			"required": ["prompt", "target"],
			"properties": {
				"prompt": {"type": "string", "minLength": 1, "description": "The whole task. The other agent sees nothing else of this conversation."},
				"target": {
					"type": "object",
					"description": "Either name or labels; list_agents shows both.",
					"properties": {
						"name": {"type": "string", "minLength": 1},
						"labels": {"type": "object", "minProperties": 1, "additionalProperties": {"type": "string"}}
					},
					"oneOf": [{"required": ["name"]}, {"required": ["labels"]}]
				},
				"deadline_secs": {"type": "integer", "minimum": 1, "default": %d, "description": "The task is stopped after this long, or when your own ends. Up to 1800, or more if the hub allows."},
				"async": {"type": "boolean", "default": false, "description": "Return a handle without waiting."},
				"parent": {"type": "string", "description": "The handle of a parent delegation. Leave it out: your own is linked for you."},
				"profile": {"type": "string", "description": "One of the worker's named ways to run an agent."},
				"location": {"type": "string", "description": "One of the worker's named working directories."},
				"queue": {"type": "boolean", "description": "When no worker is free, wait for one within the deadline, instead of being refused."},
				"priority": {"type": "integer", "description": "Where work waits for a slot, higher goes first."},
				"max_tool_calls": {"type": "integer", "minimum": 1, "description": "After this many tool calls the task waits for an operator, who grants more or fails it."},
				"max_cost": {"type": "number", "exclusiveMinimum": 0, "description": "The same for cost, in the currency that the agent reports. Many report it late or never."}
			}
		}`, wire.DefaultDeadlineSecs)),
	}
	checkTool = sdk.Tool{
		Name:        "check_delegation",
		Description: "Say whether a task is still running, or how it ended. Does not wait.",
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
		InputSchema: json.RawMessage(`{
			"type": "object",
			"required": ["handle"],
			"properties": {"handle": {"type": "string", "minLength": 1, "description": "From spawn_agent."}}
		}`),
	}
	listTool = sdk.Tool{
		Name:        "list_agents",
		Description: "List the connected agents with their labels and load. Only workers take tasks.",
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
		InputSchema: json.RawMessage(`{"type": "object", "properties": {}, "additionalProperties": false}`),
	}
	cancelTool = sdk.Tool{
		Name:        "cancel_delegation",
		Description: "Stop a task. What it has already changed stays changed.",
		InputSchema: json.RawMessage(`{
			"type": "object",
			"required": ["handle"],
			"properties": {
				"handle": {"type": "string", "minLength": 1, "description": "From spawn_agent."},
				"reason": {"type": "string", "default": "cancelled by initiating agent"}
			}
		}`),
	}
)
