// Package export writes rows as a table, as JSON or as CSV, with one set of columns for each type of row.
//
// JSON is each row's whole record, and decodes to exactly the source text. No format lets a control
// character reach a terminal raw, and a spreadsheet runs no CSV cell as a formula.
package export

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

// Format is a way to write rows. It can be the value of a command-line flag.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
)

// Set implements pflag.Value.
func (f *Format) Set(name string) error {
	switch format := Format(strings.ToLower(name)); format {
	case Table, JSON, CSV:
		*f = format
		return nil
	}
	return fmt.Errorf("no format %q; use table, json or csv", name)
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "table|json|csv" }

// Row is a type that has columns.
type Row interface {
	model.Row | Past | wire.AgentStats
}

// Write writes rows whole: a JSON array, or a header and a line for each. now is on the hub's clock.
func Write[R Row](out io.Writer, format Format, rows []R, now time.Time) error {
	w := NewWriter[R](out, format)
	if err := w.Write(rows, now); err != nil {
		return err
	}
	return w.Close()
}

// Writer writes rows a batch at a time, holding none back.
type Writer[R Row] struct {
	out     *bufio.Writer
	format  Format
	columns []column[R]
	lines   bool
	started bool
	widths  []int
}

// NewWriter returns a writer whose batches make one table, array or CSV file. The empty format is a table.
func NewWriter[R Row](out io.Writer, format Format) *Writer[R] {
	columns := slices.DeleteFunc(slices.Clone(columnsOf[R]()), func(c column[R]) bool {
		return format == CSV && c.name == "" || format != CSV && c.heading == ""
	})
	return &Writer[R]{out: bufio.NewWriter(out), format: format, columns: columns}
}

// NewStream is [NewWriter] for rows that never end: JSON is one object on each line, with no array.
func NewStream[R Row](out io.Writer, format Format) *Writer[R] {
	w := NewWriter[R](out, format)
	w.lines = true
	return w
}

// Write writes and flushes one batch. A table's columns only ever widen from one batch to the next.
func (w *Writer[R]) Write(rows []R, now time.Time) error {
	if len(rows) == 0 {
		return nil
	}
	return w.write(rows, now)
}

func (w *Writer[R]) write(rows []R, now time.Time) (err error) {
	switch w.format {
	case JSON:
		err = w.writeJSON(rows)
	case CSV:
		w.writeCSV(rows, now)
	default:
		w.writeTable(rows, now)
	}
	w.started = true
	if err != nil {
		return err
	}
	return w.out.Flush()
}

// Close ends the output. With no rows, that is an empty array or a header alone.
func (w *Writer[R]) Close() error {
	switch {
	case w.format != JSON:
		return w.write(nil, time.Time{})
	case w.lines:
	case w.started:
		w.print("\n]\n")
	default:
		w.print("[]\n")
	}
	return w.out.Flush()
}

// print leaves errors to Flush, which returns the first.
func (w *Writer[R]) print(s string) { _, _ = w.out.WriteString(s) }

func (w *Writer[R]) writeJSON(rows []R) error {
	for i := range rows {
		encoded, err := Marshal(&rows[i])
		switch {
		case err != nil:
			return err
		case w.lines:
			w.print(encoded + "\n")
		case i == 0 && !w.started:
			w.print("[\n" + encoded)
		default:
			w.print(",\n" + encoded)
		}
	}
	return nil
}

// Marshal returns value as one line of JSON that is safe to print: it also escapes the controls
// that JSON allows raw, such as C1 and bidi overrides.
func Marshal[T any](value T) (string, error) {
	encoded, err := wire.Marshal(value)
	var safe strings.Builder
	for _, r := range string(encoded) {
		if text.Unsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String(), err
}

// Lines writes each value as [Marshal] does, on a line of its own.
func Lines[T any](out io.Writer, values []T) error {
	var lines strings.Builder
	for _, value := range values {
		line, err := Marshal(value)
		if err != nil {
			return err
		}
		lines.WriteString(line + "\n")
	}
	_, err := io.WriteString(out, lines.String())
	return err
}

// writeCSV leaves errors to Flush, as print does.
func (w *Writer[R]) writeCSV(rows []R, now time.Time) {
	out := csv.NewWriter(w.out)
	record := make([]string, len(w.columns))
	if !w.started {
		for i, c := range w.columns {
			record[i] = c.name
		}
		_ = out.Write(record)
	}
	for r := range rows {
		for i, c := range w.columns {
			record[i] = c.cell(&rows[r], now).exact
			if !c.signed {
				record[i] = safeForSpreadsheets(record[i])
			}
		}
		_ = out.Write(record)
	}
	out.Flush()
}

// safeForSpreadsheets keeps tabs and line breaks, makes other controls visible, and puts an apostrophe before
// anything that a spreadsheet would take for a formula.
func safeForSpreadsheets(cell string) string {
	var out strings.Builder
	if first := strings.TrimSpace(cell); strings.HasPrefix(cell, "\t") || strings.IndexAny(first, "=+-@＝＋－＠") == 0 {
		out.WriteByte('\'')
	}
	for _, r := range cell {
		if r != '\t' && r != '\n' && text.Unsafe(r) {
			out.WriteString(text.Line(string(r)))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
