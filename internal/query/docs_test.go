package query

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"inflight/internal/testkit"
)

func TestTheManualCoversEveryFieldAndItsExamplesParse(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/filters.md")
	testkit.Must(t, err)
	section := func(heading string) string {
		_, rest, _ := strings.Cut(string(page), "\n## "+heading+"\n")
		body, _, _ := strings.Cut(rest, "\n## ")
		return body
	}
	for heading, schema := range map[string]Schema{"Delegations": Delegations, "Agents": Agents, "Plugins": Plugins, "Events": Events} {
		for _, field := range schema {
			if field.Hidden {
				continue
			}
			if name := "`" + string(field.Name) + "`"; !strings.Contains(section(heading), name) || strings.Contains(section(heading), name+" *") != field.Search {
				t.Errorf("%s: %s is missing, or its free-text mark is wrong", heading, name)
			}
			for _, value := range field.choices() {
				if !strings.Contains(string(page), "`"+value+"`") {
					t.Errorf("%s: %s:%s is missing", heading, field.Name, value)
				}
			}
		}
	}
	examples := regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(section("Syntax"), -1)
	if len(examples) == 0 {
		t.Error("no examples")
	}
	for _, example := range examples {
		if _, err := Parse(Delegations, example[1]); err != nil {
			t.Errorf("%s: %v", example[1], err)
		}
	}
}
