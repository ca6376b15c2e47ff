package wire

// ToolQuestion is the kind of a [Hold] that is a question. The hold's Text asks it, an approval
// with an [Answer] answers it, and a denial declines it.
const ToolQuestion ToolKind = "question"

// The transcript's entry for a question, and the verdicts that [EntryDecision] may give one.
const (
	EntryQuestion EntryKind = "question" // Text, and Request if it is held

	VerdictAnswered Verdict = "answered" // the decision's Text is the answer
	VerdictDeclined Verdict = "declined"
)

// InputType says what an [Input] takes.
type InputType string

// The types of input. Every value travels as text.
const (
	InputText    InputType = "text"
	InputNumber  InputType = "number"
	InputInteger InputType = "integer"
	InputBoolean InputType = "boolean" // "true" or "false"
	InputChoice  InputType = "choice"  // one of Options
	InputChoices InputType = "choices" // any number of Options
)

// Input is one field of the form that a question asks to have filled in.
type Input struct {
	Key         string    `json:"key"`
	Type        InputType `json:"type"`
	Title       string    `json:"title,omitzero"`
	Description string    `json:"description,omitzero"`
	Required    bool      `json:"required,omitzero"`
	Options     []Option  `json:"options,omitzero"`
	Default     []string  `json:"default,omitzero"`
	// The bounds of a number, of a text's length, or of how many choices are made.
	Min *float64 `json:"min,omitzero"`
	Max *float64 `json:"max,omitzero"`
}

// Option is one value that may be chosen.
type Option struct {
	Value       string `json:"value"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
}

// Answer fills a question's form in. Each name is an input's key, and is repeated for several choices.
type Answer struct {
	Values []Field `json:"values"`
}
