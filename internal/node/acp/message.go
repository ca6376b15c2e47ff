package acp

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
)

const codeInternal = -32603

// envelope is what the gate reads of every line.
type envelope struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Update rawUpdate `json:"update"`
	} `json:"params"`
}

func parseEnvelope(line []byte) (m envelope, readable bool) {
	err := json.Unmarshal(line, &m)
	mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return m, err == nil || ok && strings.HasPrefix(mistyped.Field, "params")
}

// restate writes a readable line again, in a form that the SDK is sure to take. The SDK skips a
// line with one member of the wrong type, and a skipped response is waited for until the deadline.
func restate(line []byte) []byte {
	var m struct {
		ID     json.RawMessage `json:"id,omitempty"`
		Method string          `json:"method,omitempty"`
		Params json.RawMessage `json:"params,omitempty"`
		Result json.RawMessage `json:"result,omitempty"`
		Error  json.RawMessage `json:"error,omitempty"`
	}
	_ = json.Unmarshal(line, &m) // parseEnvelope has read it
	if m.Method == "" {
		m.ID = unquoted(m.ID)
	}
	if m.Error != nil && json.Unmarshal(m.Error, new(*sdk.RequestError)) != nil {
		m.Error, _ = json.Marshal(sdk.RequestError{Code: codeInternal, Message: "an error that is not JSON-RPC's", Data: m.Error})
	}
	var restated bytes.Buffer
	encoder := json.NewEncoder(&restated)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(m) // every part is JSON
	return restated.Bytes()
}

// unquoted turns one of our ids, which an agent has echoed as text, back into a number.
func unquoted(id json.RawMessage) json.RawMessage {
	if n, err := strconv.ParseUint(strings.Trim(string(id), `"`), 10, 64); err == nil {
		return strconv.AppendUint(nil, n, 10)
	}
	return id
}
