package guides

import (
	"regexp"
	"strings"
	"testing"
)

var (
	moment   = regexp.MustCompile(`\b(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d(:\d\d)?(\.\d+)?Z?`)
	duration = regexp.MustCompile(`<?\b(\d+(\.\d+)?(ms|s|m|h|d))+\b`)
	spacing  = regexp.MustCompile(`[ \t]+`)

	// requestID is how the guides write the id of a request, which is random in real output.
	requestID = regexp.MustCompile(`k3vq7m2a|p5wd2x6n`)
)

// normalize removes what differs from one run to the next: times, durations, spacing and blank lines.
func normalize(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(duration.ReplaceAllString(moment.ReplaceAllString(text, "TIME"), "DURATION")) {
		if line = strings.TrimSpace(line); line != "" {
			lines.WriteString(spacing.ReplaceAllString(line, " ") + "\n")
		}
	}
	return lines.String()
}

func linePattern(line string) string {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), `\.\.\.`, ".*")
	return requestID.ReplaceAllString(pattern, `(?P<$0>\w+)`)
}

// matchOutput reports whether a guide shows the whole of what was printed, and returns the real id for each of the guide's.
func matchOutput(shown, printed string) (ids map[string]string, ok bool) {
	pattern := ""
	for line := range strings.Lines(normalize(shown)) {
		if line == "...\n" {
			pattern += `(?:.*\n)*`
		} else {
			pattern += linePattern(line) + `\n`
		}
	}
	expression := regexp.MustCompile("^" + pattern + "$")
	found := expression.FindStringSubmatch(normalize(printed))
	ids = map[string]string{}
	for i := 1; i < len(found); i++ {
		ids[expression.SubexpNames()[i]] = found[i]
	}
	return ids, found != nil
}

// matchScreen reports whether each line that a guide shows is part of a line of the screen, in the same order.
func matchScreen(shown, screen string) bool {
	var patterns []string
	for line := range strings.Lines(normalize(shown)) {
		if line != "...\n" {
			patterns = append(patterns, linePattern(line))
		}
	}
	return regexp.MustCompile(strings.Join(patterns, `.*\n(?s:.*)`)).MatchString(normalize(screen))
}

func TestOutputMustMatchButForWhatVaries(t *testing.T) {
	const printed = "ID    AGE  AT\nfix#1 2m03s 10:02:03\nrequest abc123\n"
	for shown, want := range map[string]bool{
		"ID AGE AT\nfix#1 4s 03:00:00\nrequest k3vq7m2a\n": true,
		"ID ...\n...\n":                     true,
		"ID AGE AT\nfix#2 4s 03:00:00\n...": false,
		"ID AGE AT\nfix#1 4s 03:00:00\n":    false,
		"...\nrequest abc123\nmore\n":       false,
		"":                                  false,
	} {
		if _, got := matchOutput(shown, printed); got != want {
			t.Errorf("%q: matched is %t", shown, got)
		}
	}
	if !matchScreen("AGE\nfix#1", printed) || matchScreen("fix#1\nAGE", printed) {
		t.Error("a screen must have the lines in order")
	}
}
