// Package guides checks the manual. It follows each page of docs/guides as a reader would, against the
// built binary, with a scripted agent in place of the vendor's. It also checks every link between the pages.
//
// A guide's fenced blocks are played in order, by their language:
//
//	console          Each "$ " line is run by sh, and must succeed and print the lines that follow it.
//	                 A command that only reads is repeated until it does. cd and export carry over.
//	sh               Each line is started in a terminal of its own. A line that is running already is
//	                 first stopped with ctrl+c.
//	text [key=K]     The keys are typed into the terminal that was started last, which must then show the lines.
//	toml append=FILE The block is added to the end of FILE.
//
// In what a guide shows, "..." stands for any text in a line, or on a line of its own for any lines.
// Spacing, times, durations and the ids of requests may differ.
package guides
