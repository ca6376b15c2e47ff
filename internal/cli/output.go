package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/rules/bulk"
	"inflight/internal/text"
	"inflight/model/wire"
)

// note tells the user something on stderr, where it does not disturb a script.
func note(c *cobra.Command, format string, args ...any) {
	fmt.Fprintln(c.ErrOrStderr(), text.Line(fmt.Sprintf(format, args...)))
}

// printResult prints a command's one result: as a line, or with -o json as a document.
func printResult[T any](conn *connection, line string, document T) error {
	if conn.format == export.JSON {
		return printJSON(conn.command, document)
	}
	_, err := fmt.Fprintln(conn.command.OutOrStdout(), text.Line(line))
	return err
}

func printJSON[T any](c *cobra.Command, document T) error {
	return export.Lines(c.OutOrStdout(), []T{document})
}

// safeSource makes remote text safe for a terminal, but keeps its tabs and CRLF, which a patch or a Makefile needs.
func safeSource(source string) string {
	var out strings.Builder
	for line := range strings.Lines(source) {
		content := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		cells := strings.Split(content, "\t")
		for i := range cells {
			cells[i] = text.Line(cells[i])
		}
		out.WriteString(strings.Join(cells, "\t") + line[len(content):])
	}
	return out.String()
}

// explainUnknown rewords the failure of a write that may have been done, and leaves any other as it is.
// question completes "it is unknown whether".
func explainUnknown(err error, question string, ref wire.Ref) error {
	if bulk.OutcomeOf(err) != bulk.Unknown {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("it is unknown whether %s: %s\nFix: look with \"inflight describe %s\" before you send it again", question, cause, pasteable(refName(ref)))
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// pasteable returns words as a shell must be given them.
func pasteable(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(text.Line(word), "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
