// Package work is the life of a delegation, as a state machine with no sockets, locks or clock.
package work
