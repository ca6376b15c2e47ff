// Package soak runs a fleet of real processes through kills, restarts and stalled sockets.
//
// It checks that every admitted delegation ends exactly once or is lost with a killed hub, that
// initiators, observers and history agree on how, that the dashboard's model equals the hub's
// state at the end, and that goroutines, descriptors and child processes return to where they began.
//
// The seed fixes the work and the order of faults; the scheduler decides the rest. It needs Linux.
//
//	go test ./internal/e2e/soak                                          # each fault once
//	go test ./internal/e2e/soak -v -timeout 0 -delegations 100000 -seed 7
package soak
