package config

import (
	"os"
	"regexp"
	"strings"
)

// The two stock programs differ in what they take for a variable's name.
var (
	anyName  = regexp.MustCompile(`\$\{([^}\n]*)\}`)
	wordName = regexp.MustCompile(`\$\{(\w+)\}`)
)

const secretsPrefix = "${secrets."

// variable is one use of ${NAME}.
type variable struct {
	name string
	line int
	set  bool
}

// expansion is a file's text with its variables replaced.
type expansion struct {
	text      string
	origin    []int // for each line of text, the line of the file that it came from
	variables []variable
}

// expand replaces variables in the raw text, in one pass and unescaped, as OpenAB does.
// References to secrets stay, to be refused if they turn out to be in a value that we use.
func expand(content string, pattern *regexp.Regexp) expansion {
	var out expansion
	lines := strings.Split(content, "\n")
	for i, line := range lines {
		if strings.Contains(line, "${") {
			lines[i] = out.expandLine(line, i+1, pattern)
		}
		for range strings.Count(lines[i], "\n") + 1 {
			out.origin = append(out.origin, i+1)
		}
	}
	out.text = strings.Join(lines, "\n")
	return out
}

func (e *expansion) expandLine(line string, number int, pattern *regexp.Regexp) string {
	comment := commentStart(line)
	var out strings.Builder
	done := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(line, -1) {
		if strings.HasPrefix(line[match[0]:], secretsPrefix) {
			continue
		}
		name := line[match[2]:match[3]]
		value, set := os.LookupEnv(name)
		if match[0] < comment {
			e.variables = append(e.variables, variable{name, number, set})
		}
		out.WriteString(line[done:match[0]])
		out.WriteString(value)
		done = match[1]
	}
	return out.String() + line[done:]
}

// commentStart finds the first # outside quotes. It decides only what is worth a message.
func commentStart(line string) int {
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == '#':
			return i
		}
	}
	return len(line)
}

// fileLine maps a line of the expanded text back to the file.
func (e *expansion) fileLine(line int) int { return e.origin[min(max(line, 1), len(e.origin))-1] }

// describe says that the variable is unset, without repeating a default that may be a key.
func (v variable) describe() string {
	if name, _, hasDefault := strings.Cut(v.name, ":"); hasDefault {
		return "${" + name + ":…} is not set (there is no syntax for a default value)"
	}
	return "${" + v.name + "} is not set"
}
