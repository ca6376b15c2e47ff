// Package conformance is a black-box test of a hub against OpenAB's Agent Control Plane v1.
//
// It tests inflight's hub, or the command in INFLIGHT_TEST_HUB. Frames are plain JSON, not
// model/wire's types, so a mistake there cannot hide one here; and they are compared whole, so a
// field that v1 lacks is a failure. Observers, the roster and the shutdown drain came late to
// OpenAB: those tests are skipped for another hub that lacks them, and never for ours.
package conformance
