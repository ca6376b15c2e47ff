// Package client connects to a fleet: an [Observer] reads from a hub, and every write goes through
// a runtime's local socket.
//
// An observer hands over changes in the order they arrived, and its connection never waits for
// the caller. It loses nothing in silence: when the caller falls too far behind, or the connection
// breaks, the changes say so, and the next connection starts from the hub's whole state.
package client
