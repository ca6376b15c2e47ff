// Package work is the life of a delegation, as a state machine with no sockets, locks or clock.
//
// A [Machine] serves one namespace. A command and the time go in; records to store and frames to
// send come out. Its host runs one command at a time, and does this for ever:
//
//	batch := m.NextBatch()
//	err := commit(batch.Records)        // commands go on meanwhile
//	m.Committed(now, batch)             // or m.Failed(now, batch, cause)
//	send(m.Sendable())                  // and after every command
//
// It promises that:
//
//   - Every admission ends exactly once, and nothing that has started is started again.
//   - Frames leave in the order that they were decided, and none before the admissions, cancels,
//     decisions and endings that precede it are committed. Progress is committed later, and holds up nothing.
//   - While commits fail, frames leave at once, and nothing is promised that needs the store:
//     detached work is refused, the queue stands still, and workers are told to keep their results.
//   - Work belongs to a process and not to its connection. A process that has proved who it is keeps
//     its work for a grace, and on its return hears of cancels and decisions before any new work.
package work
