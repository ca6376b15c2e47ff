// Package wire defines the frames that inflight sends or reads, once: OpenAB's Agent Control
// Plane v1, its local socket, and our x/* additions. A few that pass only between our own hub
// and runtimes are internal.
//
// It promises that [Marshal] never writes null for a map or a slice and never
// HTML-escapes, and that [Unmarshal] reads as OpenAB does: keys are
// case-sensitive, unknown fields are ignored, and a required field that is
// missing or null is an error.
//
// A field tagged omitzero is optional: it is written only when set, and may be
// absent or null. One also tagged wire:"default" may be absent but not null.
// Every other field is required. Optional v1 fields are pointers where v1 tells
// empty from absent.
package wire
