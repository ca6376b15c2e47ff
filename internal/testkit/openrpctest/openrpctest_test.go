package openrpctest

import (
	"errors"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

const sample = `{
  "openrpc": "1.3.2",
  "info": {"title": "sample", "version": "1"},
  "methods": [{
    "name": "x/act",
    "params": [
      {"name": "delegation_id", "schema": {"type": "string"}},
      {"name": "admission", "schema": {"type": "integer"}}
    ],
    "result": {"name": "acted", "schema": {"$ref": "#/components/schemas/Acted"}}
  }],
  "components": {"schemas": {
    "Acted": {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/components/schemas/Ref"}}}},
    "Ref": {"allOf": [
      {"properties": {"boot": {"type": "string"}}},
      {"properties": {"id": {"type": "string"}, "admission": {"type": "integer", "minimum": 0}}}
    ]}
  }}
}`

// acted is the sample's own, so that a new field of wire's does not change this test.
type acted struct {
	Children []wire.Ref `json:"children"`
}

func check(document string) error {
	d, err := Parse([]byte(document))
	if err != nil {
		return err
	}
	return errors.Join(
		d.Methods(wire.MethodAct),
		d.Params(wire.MethodAct, wire.Attempt{}),
		d.Result(wire.MethodAct, acted{}),
		d.Component("Ref", wire.Ref{}),
		d.Accepts(wire.MethodAct, []byte(`{"children":[{"id":"a","admission":1}]}`)),
	)
}

func TestATrueDocumentPasses(t *testing.T) {
	testkit.Must(t, check(sample))
}

func TestEachKindOfDriftIsCaught(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"title": "sample", `, ``, "title"},
		{`"type": "array"`, `"type": "list"`, "type"},
		{`schemas/Ref"`, `schemas/Gone"`, "leads nowhere"},
		{`"x/act"`, `"x/other"`, "x/act is served but not described"},
		{`"x/act"`, `"x/other"`, "x/other is described but not served"},
		{`"delegation_id"`, `"id"`, "params.delegation_id is not described"},
		{`"boot": {"type": "string"}`, ``, "result.children.*.boot is not described"},
		{`"boot": {`, `"stale": {}, "boot": {`, "Ref.stale is described but wire.Ref has no such field"},
		{`"id": {"type": "string"}`, `"id": {"type": "integer"}`, "Ref.id is described as [integer] but is string"},
		{`"minimum": 0`, `"minimum": 2`, "minimum"},
	} {
		err := check(strings.Replace(sample, c.old, c.new, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s for %s: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}
