package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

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

// EncodeRequest returns the frame that calls method.
func EncodeRequest[P any](id CallID, method Method, params P) ([]byte, error) {
	return finish(withMethod(withID(id), method), "params", params)
}

// EncodeNotification returns a frame that expects no response.
func EncodeNotification[P any](method Method, params P) ([]byte, error) {
	return finish(withMethod(envelope(), method), "params", params)
}

// EncodeResult returns a response. A [Raw] result is written byte for byte.
func EncodeResult[R any](id CallID, result R) ([]byte, error) {
	return finish(withID(id), "result", result)
}

// EncodeError returns an error response.
func EncodeError(id CallID, failure *Error) ([]byte, error) {
	return finish(withID(id), "error", failure)
}

func envelope() []byte { return append(make([]byte, 0, 256), `{"jsonrpc":"2.0"`...) }

func withID(id CallID) []byte {
	return strconv.AppendUint(append(envelope(), `,"id":`...), uint64(id), 10)
}

func withMethod(head []byte, method Method) []byte {
	head, _ = jsontext.AppendQuote(append(head, `,"method":`...), method) // it mends invalid UTF-8
	return head
}

func finish[T any](head []byte, member string, value T) ([]byte, error) {
	head = append(append(append(head, `,"`...), member...), `":`...)
	if raw, ok := any(value).(Raw); ok {
		return append(append(head, raw...), '}'), nil
	}
	out := bytes.NewBuffer(head)
	if err := json.MarshalWrite(out, &value, writeOptions); err != nil {
		return nil, err
	}
	return append(out.Bytes(), '}'), nil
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
