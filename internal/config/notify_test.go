package config

import (
	"fmt"
	"strings"
	"testing"

	"inflight/internal/testkit"
)

const aRule = "[[notify]]\nwhen = \"is:stuck\"\nurl = \"https://example.com/" + theKey + "\"\n"

func TestBrokenNotifyRulesAreRefusedWithoutQuotingTheURL(t *testing.T) {
	refuses(t, LoadHub, []refusal{
		{swap(aRule, "when", "# when"), 1, "when is required"},
		{swap(aRule, "is:stuck", "is:stuk"), 2, "not a filter on delegations"},
		{swap(aRule, "is:stuck", "is:held") + `on = "agents"`, 2, "not a filter on agents"},
		{aRule + `on = "plugins"`, 4, `must be "delegations" or "agents"`},
		{swap(aRule, "url", "# url"), 1, "exactly one of url and command"},
		{aRule + `command = "page"`, 1, "exactly one of url and command"},
		{swap(aRule, "https://", ""), 3, "starts with https://"},
		{swap(aRule, "example.com", "exa mple.com"), 3, "starts with https://"},
		{"[[notify]]\nwhen = \"is:stuck\"\nurl = \"${NO_SUCH_HOOK}\"", 3, "NO_SUCH_HOOK} is not set"},
		{aRule + `format = "xml"`, 4, `must be "json" or "slack"`},
		{aRule + `args = ["x"]`, 4, "goes with command"},
		{swap(aRule, "url", "command") + `format = "slack"`, 4, "goes with url"},
		{aRule + `fromat = "slack"`, 4, "did you mean format?"},
		{strings.Repeat(aRule+"name = \"a\"\n", 2), 8, `two [[notify]] rules named "a"`},
		{strings.Repeat(aRule, maxNotifyRules+1), 3*maxNotifyRules + 1, "the limit is 64"},
	})
}

func TestRulesGetTheirDefaultsAndUniqueNames(t *testing.T) {
	hub := mustLoad(t, LoadHub, save(t, aRule+aRule+swap(aRule, "is:stuck", "is:offline")+"name = \"is:stuck (2)\"\n"))
	var got []string
	for _, rule := range hub.Rules() {
		got = append(got, fmt.Sprintf("%s, %s, %s, %s", rule.Name, rule.On, rule.Format, rule.URL))
	}
	testkit.Same(t, got, []string{"is:stuck, delegations, json, [hidden]", "is:stuck (3), delegations, json, [hidden]", "is:stuck (2), agents, json, [hidden]"})
}
