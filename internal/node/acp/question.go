package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"inflight/internal/rules/hold"
	"inflight/model/wire"
)

const methodElicit = "elicitation/create"

// Question is an agent's request to have a form filled in, which ACP calls elicitation.
type Question struct {
	Text string
	Form []wire.Input
	Flaw error // why it cannot be put to anyone, or nil
}

func (a *Agent) ask(ctx context.Context, params json.RawMessage) responder {
	question := parseQuestion(params)
	await := a.options.Listener.Ask(ctx, question)
	return func() any {
		switch verdict := await(); {
		case verdict.Choice == Withdraw:
			return map[string]string{"action": "cancel"}
		case verdict.Answer == nil:
			return map[string]string{"action": "decline"}
		default:
			return map[string]any{"action": "accept", "content": contentOf(question.Form, *verdict.Answer)}
		}
	}
}

func parseQuestion(params json.RawMessage) Question {
	var request struct {
		Mode, Message   string
		RequestedSchema struct {
			Properties json.RawMessage
			Required   []string
		}
	}
	err := json.Unmarshal(params, &request)
	question := Question{Text: request.Message}
	if err == nil {
		question.Form, err = parseForm(request.RequestedSchema.Properties, request.RequestedSchema.Required)
	}
	switch {
	case cmp.Or(request.Mode, "form") != "form":
		question.Flaw = fmt.Errorf("it is of the mode %q, and only a form can be filled in", wire.Headline(request.Mode))
	case err != nil:
		question.Flaw = fmt.Errorf("its form cannot be read: %w", err)
	case !hold.FormFits(question.Form):
		question.Flaw = errors.New("its form is too large")
	}
	return question
}

// parseForm reads the properties token by token, since a map would lose their order.
func parseForm(properties json.RawMessage, required []string) (form []wire.Input, err error) {
	if len(properties) == 0 || string(properties) == "null" {
		return nil, nil
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(properties), jsontext.AllowInvalidUTF8(true))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, errors.New("its properties are not an object")
	}
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		key := name.String()
		var p property
		value, err := decoder.ReadValue()
		if err = cmp.Or(err, json.Unmarshal(value, &p)); err != nil {
			return nil, err
		}
		input := p.input(key, slices.Contains(required, key))
		if input.Type == "" && input.Required {
			return nil, fmt.Errorf("%q has the type %q", wire.Headline(key), wire.Headline(p.Type))
		} else if input.Type != "" {
			form = append(form, input)
		}
	}
	return form, nil
}

// property is the part of JSON Schema that a form may use.
type property struct {
	Type, Title, Description string
	choices
	Items   choices
	Default json.RawMessage

	Minimum, MinLength, MinItems *float64
	Maximum, MaxLength, MaxItems *float64
}

type choices struct {
	Enum, EnumNames []string
	OneOf, AnyOf    []struct{ Const, Title, Description string }
}

func (c choices) options() (options []wire.Option) {
	for i, value := range c.Enum {
		options = append(options, wire.Option{Value: value})
		if i < len(c.EnumNames) {
			options[i].Title = c.EnumNames[i]
		}
	}
	for _, o := range slices.Concat(c.OneOf, c.AnyOf) {
		options = append(options, wire.Option{Value: o.Const, Title: o.Title, Description: o.Description})
	}
	return options
}

// input has no Type when no form can show the property.
func (p property) input(key string, required bool) wire.Input {
	input := wire.Input{
		Key: key, Title: p.Title, Description: p.Description, Required: required, Default: p.defaults(),
		Min: cmp.Or(p.Minimum, p.MinLength, p.MinItems), Max: cmp.Or(p.Maximum, p.MaxLength, p.MaxItems),
	}
	switch one, several := p.options(), p.Items.options(); {
	case p.Type == "array" && len(several) > 0:
		input.Type, input.Options = wire.InputChoices, several
	case p.Type == "string" && len(one) > 0:
		input.Type, input.Options = wire.InputChoice, one
	case p.Type == "string":
		input.Type = wire.InputText
	case p.Type == "number", p.Type == "integer", p.Type == "boolean":
		input.Type = wire.InputType(p.Type)
	}
	return input
}

func (p property) defaults() []string {
	var one string
	var several []string
	switch {
	case len(p.Default) == 0, json.Unmarshal(p.Default, &several) == nil:
		return several
	case json.Unmarshal(p.Default, &one) == nil:
		return []string{one}
	}
	return []string{string(p.Default)} // a number, true or false
}

// contentOf gives each value of a checked answer its JSON type.
func contentOf(form []wire.Input, answer wire.Answer) map[string]any {
	content := map[string]any{}
	for _, input := range form {
		switch values := hold.ValuesOf(answer, input.Key); {
		case len(values) == 0:
		case input.Type == wire.InputChoices:
			content[input.Key] = values
		case input.Type == wire.InputBoolean:
			content[input.Key] = values[0] == "true"
		case input.Type == wire.InputInteger:
			content[input.Key], _ = strconv.ParseInt(values[0], 10, 64)
		case input.Type == wire.InputNumber:
			content[input.Key], _ = strconv.ParseFloat(values[0], 64)
		default:
			content[input.Key] = values[0]
		}
	}
	return content
}
