package export

import (
	"io"
	"strings"
)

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
