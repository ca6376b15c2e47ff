// Package config reads the files that people write: a hub's, a runtime's, the dashboard's, and keys.
//
// A loader returns a whole, validated value with its defaults filled in and its paths resolved, or a
// [*Problem] that gives the file, the line and the cause. No message repeats a key. What OpenAB
// ignores in its own files is a warning here, unless ignoring it would loosen safety. A [Memo] spares
// the read of a file that has not changed, and [Memo.Watch] reports each edit once the file has stopped changing.
package config
