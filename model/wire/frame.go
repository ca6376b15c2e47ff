package wire

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Method names a JSON-RPC call or notification.
type Method string

// CallID pairs a response with its request. v1 allows unsigned integers only.
type CallID uint64

// Version is the only valid "jsonrpc" value.
const Version = "2.0"

// Frame is one JSON-RPC message: a request, a notification or a response.
type Frame struct {
	Version string  `json:"jsonrpc,omitzero"`
	ID      *CallID `json:"id,omitzero"`
	Method  *Method `json:"method,omitzero"`
	Params  Raw     `json:"params,omitzero"`
	Result  Raw     `json:"result,omitzero"`
	Error   *Error  `json:"error,omitzero"`
}

// ParseFrame reads an envelope. Params and Result are slices of data, not copies.
func ParseFrame(data []byte) (Frame, error) {
	var f Frame
	err := members(data, func(name []byte, d *jsontext.Decoder) error {
		var raw *Raw
		switch string(name) {
		case "jsonrpc":
			return json.UnmarshalDecode(d, &f.Version)
		case "id":
			return json.UnmarshalDecode(d, &f.ID)
		case "method":
			return json.UnmarshalDecode(d, &f.Method)
		case "error":
			return json.UnmarshalDecode(d, &f.Error)
		case "params":
			raw = &f.Params
		case "result":
			raw = &f.Result
		default:
			return d.SkipValue()
		}
		value, err := d.ReadValue()
		if err == nil && value.Kind() != 'n' {
			end := int(d.InputOffset())
			*raw = data[end-len(value) : end : end]
		}
		return err
	})
	return f, err
}

// call is a request, or without an id a notification.
type call[P any] struct {
	Version string  `json:"jsonrpc"`
	ID      *CallID `json:"id,omitzero"`
	Method  Method  `json:"method"`
	Params  P       `json:"params"`
}

type response[R any] struct {
	Version string `json:"jsonrpc"`
	ID      CallID `json:"id"`
	Result  R      `json:"result"`
}

// EncodeRequest returns the frame that calls method.
func EncodeRequest[P any](id CallID, method Method, params P) ([]byte, error) {
	return encodeCall(&id, method, params)
}

// EncodeNotification returns a frame that expects no response.
func EncodeNotification[P any](method Method, params P) ([]byte, error) {
	return encodeCall(nil, method, params)
}

func encodeCall[P any](id *CallID, method Method, params P) ([]byte, error) {
	if raw, ok := any(params).(Raw); ok {
		return withRaw(Frame{Version: Version, ID: id, Method: &method}, "params", raw), nil
	}
	return Marshal(call[P]{Version, id, method, params})
}

// EncodeResult returns a response. A [Raw] result is written byte for byte.
func EncodeResult[R any](id CallID, result R) ([]byte, error) {
	if raw, ok := any(result).(Raw); ok {
		return withRaw(Frame{Version: Version, ID: &id}, "result", raw), nil
	}
	return Marshal(response[R]{Version, id, result})
}

// withRaw adds a member byte for byte, where the library would rewrite its white space and escapes.
func withRaw(frame Frame, member string, value Raw) []byte {
	head, _ := Marshal(frame) // two strings and a number always encode
	return fmt.Appendf(head[:len(head)-len("}")], `,%q:%s}`, member, value)
}

// EncodeError returns an error response.
func EncodeError(id CallID, failure *Error) ([]byte, error) {
	return Marshal(Frame{Version: Version, ID: &id, Error: failure})
}

// Code is a JSON-RPC error code. Match on it: messages are prose.
type Code int64

// The error codes of v1.
const (
	CodeNotRegistered      Code = -32001
	CodeIdentityMismatch   Code = -32002
	CodePolicyDenied       Code = -32003
	CodeNoTarget           Code = -32004
	CodeSaturated          Code = -32005
	CodeTargetDisconnected Code = -32007
	CodeDuplicate          Code = -32008
	CodeUnsupportedVersion Code = -32009
	CodeInvalidRequest     Code = -32600
	CodeMethodNotFound     Code = -32601
	CodeInvalidParams      Code = -32602
	CodeInternal           Code = -32603
)

// The error codes that only x/* methods return.
const (
	CodeNotFound Code = -32020 // no such delegation or agent
	CodeTooLate  Code = -32021 // it has ended or been decided; the message says by whom
)

// Error is a JSON-RPC error.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Data    Raw    `json:"data,omitzero"`
}

// Errorf returns an error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

// CodeOf returns the code of the [Error] in err's chain, or 0.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// OK is the result of a call that returns nothing.
type OK struct {
	OK bool `json:"ok"`
}

// Empty is the params of a call that takes none.
type Empty struct{}
