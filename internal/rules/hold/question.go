package hold

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"inflight/internal/text"
	"inflight/model/wire"
)

// A form is never cut, since an answer must name its options exactly. One past these limits is not asked.
const (
	maxInputs    = 32
	maxFormBytes = 64 << 10 // as JSON
)

// MaxAnswerBytes bounds the keys and values of an answer together.
const MaxAnswerBytes = 8 << 10

// FormFits reports whether a question's form is small enough to be put to an operator.
func FormFits(form []wire.Input) bool {
	encoded, err := wire.Marshal(form)
	return err == nil && len(form) <= maxInputs && len(encoded) <= maxFormBytes
}

// InputError says why the values of one input were refused.
type InputError struct {
	Input wire.Input
	Cause error
}

func (e *InputError) Error() string { return e.Input.Key + ": " + e.Cause.Error() }

// CheckAnswer returns why an answer does not fill a form in, or nil.
func CheckAnswer(form []wire.Input, answer wire.Answer) error {
	size := 0
	for _, field := range answer.Values {
		size += len(field.Name) + len(field.Value)
		if !slices.ContainsFunc(form, func(in wire.Input) bool { return in.Key == field.Name }) {
			keys := text.ListFunc(form, ", ", func(in wire.Input) string { return in.Key })
			return fmt.Errorf("the question has no field %q; it has %s", wire.Headline(field.Name), cmp.Or(keys, "none"))
		}
	}
	if size > MaxAnswerBytes {
		return fmt.Errorf("the answer is %d bytes, over the limit of %d; send the rest as a message", size, MaxAnswerBytes)
	}
	for _, input := range form {
		if err := checkValues(input, ValuesOf(answer, input.Key)); err != nil {
			return &InputError{input, err}
		}
	}
	return nil
}

// ValuesOf returns what an answer gives for one input.
func ValuesOf(answer wire.Answer, key string) (values []string) {
	for _, field := range answer.Values {
		if field.Name == key {
			values = append(values, field.Value)
		}
	}
	return values
}

func checkValues(input wire.Input, values []string) error {
	switch {
	case len(values) == 0 && input.Required:
		return errors.New("an answer is required")
	case len(values) == 0:
		return nil
	case len(values) > 1 && input.Type != wire.InputChoices:
		return errors.New("it takes one value")
	}
	switch value := values[0]; input.Type {
	case wire.InputChoice:
		return checkChoices(input, values)
	case wire.InputChoices:
		return cmp.Or(checkChoices(input, values), checkBounds(input, float64(len(values)), " chosen"))
	case wire.InputBoolean:
		if value != "true" && value != "false" {
			return fmt.Errorf("%q is not true or false", wire.Headline(value))
		}
		return nil
	case wire.InputNumber, wire.InputInteger:
		number, err := strconv.ParseFloat(value, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("%q is not a number", wire.Headline(value))
		}
		if _, err := strconv.ParseInt(value, 10, 64); err != nil && input.Type == wire.InputInteger {
			return fmt.Errorf("%q is not a whole number", wire.Headline(value))
		}
		return checkBounds(input, number, "")
	default:
		return checkBounds(input, float64(utf8.RuneCountInString(value)), " characters")
	}
}

func checkChoices(input wire.Input, values []string) error {
	for i, value := range values {
		if slices.Contains(values[:i], value) {
			return fmt.Errorf("%q is chosen twice", wire.Headline(value))
		}
		if !slices.ContainsFunc(input.Options, func(o wire.Option) bool { return o.Value == value }) {
			return fmt.Errorf("%q is not %s", wire.Headline(value), optionsOf(input))
		}
	}
	return nil
}

func optionsOf(input wire.Input) string {
	return "one of " + text.ListFunc(input.Options, ", ", func(option wire.Option) string { return strconv.Quote(option.Value) })
}

func checkBounds(input wire.Input, size float64, unit string) error {
	switch {
	case input.Min != nil && size < *input.Min:
		return fmt.Errorf("it must be at least %v%s", *input.Min, unit)
	case input.Max != nil && size > *input.Max:
		return fmt.Errorf("it must be at most %v%s", *input.Max, unit)
	}
	return nil
}

// Takes says in a few words what an input accepts.
func Takes(input wire.Input) string {
	switch input.Type {
	case wire.InputChoice:
		return optionsOf(input)
	case wire.InputChoices:
		return "any" + strings.TrimPrefix(optionsOf(input), "one")
	case wire.InputBoolean:
		return "true or false"
	case wire.InputInteger:
		return "a whole number"
	case wire.InputNumber:
		return "a number"
	}
	return "text"
}

// AnswerText writes an answer on one line. With a single value, it is that value.
func AnswerText(answer wire.Answer) string {
	if len(answer.Values) == 1 {
		return answer.Values[0].Value
	}
	return text.ListFunc(answer.Values, ", ", func(field wire.Field) string { return field.Name + "=" + field.Value })
}
