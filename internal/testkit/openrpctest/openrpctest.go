// Package openrpctest keeps an OpenRPC document true to the code that it describes.
//
// Every check works in both directions, reports all the differences that it finds, and returns
// them as an error, so that a test can also prove that the check fails. Nothing uses the network.
package openrpctest

import (
	"bytes"
	_ "embed" // the meta-schemas
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"inflight/model/wire"
)

var (
	//go:embed testdata/openrpc-meta-schema.json
	openRPCMeta []byte
	//go:embed testdata/json-schema-meta-schema.json
	jsonSchemaMeta []byte
)

const documentURL = "mem:///openrpc.json"

// object is a JSON object of the document.
type object = map[string]any

// Document is an OpenRPC document that the meta-schema accepts.
type Document struct {
	root     object
	compiler *jsonschema.Compiler
}

// Parse validates data against the OpenRPC meta-schema, and checks that its references resolve.
func Parse(data []byte) (*Document, error) {
	meta, err := metaSchema()
	if err != nil {
		return nil, err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if err := meta.Validate(value); err != nil {
		return nil, err
	}
	d := &Document{root: asObject(value), compiler: newCompiler()}
	return d, errors.Join(d.compiler.AddResource(documentURL, value), d.checkReferences(value))
}

func newCompiler() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	return compiler
}

var metaSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	const openRPC = "https://meta.open-rpc.org/"
	compiler := newCompiler()
	for url, data := range map[string][]byte{
		openRPC:                           openRPCMeta,
		"https://meta.json-schema.tools":  jsonSchemaMeta, // it is referred to in both spellings
		"https://meta.json-schema.tools/": jsonSchemaMeta,
	} {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		// Both name their own dialect, which is draft 7 under a URL that the validator would fetch.
		delete(asObject(value), "$schema")
		if err := compiler.AddResource(url, value); err != nil {
			return nil, err
		}
	}
	return compiler.Compile(openRPC)
})

// Methods checks that the document describes exactly the methods that are served, once each.
func (d *Document) Methods(served ...wire.Method) error {
	var described []wire.Method
	var problems []error
	for _, method := range asList(d.root["methods"]) {
		name := wire.Method(asString(d.resolve(method)["name"]))
		if slices.Contains(described, name) {
			problems = append(problems, fmt.Errorf("%s is described twice", name))
		}
		if !slices.Contains(served, name) {
			problems = append(problems, fmt.Errorf("%s is described but not served", name))
		}
		described = append(described, name)
	}
	for _, name := range served {
		if !slices.Contains(described, name) {
			problems = append(problems, fmt.Errorf("%s is served but not described", name))
		}
	}
	return errors.Join(problems...)
}

// Params checks that a method's by-name params are the JSON fields of value's type, at every depth.
func (d *Document) Params(name wire.Method, value any) error {
	method, _, err := d.method(name)
	if err != nil {
		return err
	}
	properties := object{}
	for _, param := range asList(method["params"]) {
		descriptor := d.resolve(param)
		properties[asString(descriptor["name"])] = descriptor["schema"]
	}
	return d.compare(string(name)+" params", object{"type": "object", "properties": properties}, reflect.TypeOf(value))
}

// Result checks that a method's result describes the JSON fields of value's type, at every depth.
func (d *Document) Result(name wire.Method, value any) error {
	method, _, err := d.method(name)
	if err != nil {
		return err
	}
	return d.compare(string(name)+" result", d.resolve(method["result"])["schema"], reflect.TypeOf(value))
}

// Component checks components.schemas[name] as [Document.Result] checks a result. Tags are
// properties that an encoder adds beside the type's own fields.
func (d *Document) Component(name string, value any, tags ...string) error {
	schema := asObject(asObject(d.root["components"])["schemas"])[name]
	return d.compare(name, schema, reflect.TypeOf(value), tags...)
}

// Accepts checks that encoded is a valid result of a method whose result is written in place.
func (d *Document) Accepts(name wire.Method, encoded []byte) error {
	_, index, err := d.method(name)
	if err != nil {
		return err
	}
	schema, err := d.compiler.Compile(fmt.Sprintf("%s#/methods/%d/result/schema", documentURL, index))
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func (d *Document) method(name wire.Method) (method object, index int, err error) {
	for i, entry := range asList(d.root["methods"]) {
		if method := d.resolve(entry); method["name"] == string(name) {
			return method, i, nil
		}
	}
	return nil, 0, fmt.Errorf("%s is not described", name)
}
