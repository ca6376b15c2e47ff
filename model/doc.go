// Package model is the state of a fleet as a pure reducer, with its attention rules, filters and lists.
// It does no I/O and reads no clock.
//
// A [Fleet] is a function of the changes applied and the latest time given: how changes were
// batched, and how often [Fleet.Tick] was called between them, leave no trace. It keeps every live
// delegation; ended ones, events and details are bounded, and the oldest go first.
//
// Nothing here is safe for concurrent use, except that many goroutines may clone a fleet that is
// otherwise left alone. Rows share their maps, slices and pointers with the fleet: treat those as read-only.
package model
