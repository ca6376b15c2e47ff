package acp

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"inflight/internal/rules/hold"
	"inflight/model/wire"
)

const everyType = `{"message":"How?","requestedSchema":{"required":["z"],"properties":{
	"z":{"type":"string","oneOf":[{"const":"a","title":"A"}]},
	"y":{"type":"array","maxItems":2,"items":{"enum":["b","c"]},"default":["b"]},
	"x":{"type":"boolean","default":true}, "w":{"type":"number"}, "v":{"type":"string","default":"hi"}, "u":{"type":"object"}}}}`

func TestAFormKeepsItsOrderAndAnAnswerItsTypes(t *testing.T) {
	question := parseQuestion([]byte(everyType))
	want := []wire.Input{
		{Key: "z", Type: wire.InputChoice, Required: true, Options: []wire.Option{{Value: "a", Title: "A"}}},
		{Key: "y", Type: wire.InputChoices, Options: []wire.Option{{Value: "b"}, {Value: "c"}}, Default: []string{"b"}, Max: new(2.0)},
		{Key: "x", Type: wire.InputBoolean, Default: []string{"true"}}, {Key: "w", Type: wire.InputNumber}, {Key: "v", Type: wire.InputText, Default: []string{"hi"}},
	}
	if question.Flaw != nil || !reflect.DeepEqual(question.Form, want) {
		t.Fatalf("got %+v", question)
	}
	answer := wire.Answer{Values: []wire.Field{{Name: "z", Value: "a"}, {Name: "y", Value: "c"}, {Name: "x", Value: "false"}, {Name: "w", Value: "1.5"}}}
	content, err := json.Marshal(contentOf(question.Form, answer))
	if err != nil || hold.CheckAnswer(question.Form, answer) != nil || string(content) != `{"w":1.5,"x":false,"y":["c"],"z":"a"}` {
		t.Errorf("got %s, %v", content, err)
	}
}

func TestAQuestionThatNoFormCanShowSaysWhy(t *testing.T) {
	for params, why := range map[string]string{
		`{"mode":"url"}`:                        "only a form",
		`{"requestedSchema":{"properties":[]}}`: "not an object",
		`{"requestedSchema":{"required":["a"],"properties":{"a":{"type":"object"}}}}`:                              `has the type "object"`,
		`{"requestedSchema":{"properties":{"a":{"type":"string","title":"` + strings.Repeat("x", 70_000) + `"}}}}`: "too large",
	} {
		if flaw := parseQuestion([]byte(params)).Flaw; flaw == nil || !strings.Contains(flaw.Error(), why) {
			t.Errorf("%.80s: got %v, want %q", params, flaw, why)
		}
	}
}

func FuzzQuestion(f *testing.F) {
	f.Add([]byte(everyType))
	f.Fuzz(func(t *testing.T, params []byte) {
		question := parseQuestion(params)
		if question.Flaw != nil {
			return
		}
		var answer wire.Answer
		for _, input := range question.Form {
			for _, value := range input.Default {
				answer.Values = append(answer.Values, wire.Field{Name: input.Key, Value: value})
			}
		}
		if _, err := json.Marshal(contentOf(question.Form, answer)); err != nil && hold.CheckAnswer(question.Form, answer) == nil {
			t.Errorf("an answer that was accepted cannot be sent: %v", err)
		}
	})
}
