package query

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"inflight/internal/testkit"
	_ "inflight/internal/testkit/seedtest"
)

var schemas = []Schema{Delegations, Agents, Plugins, Events}

var tiny = Schema{
	{Name: ID, Search: true}, {Name: To, Qualified: ToID}, {Name: ToID, Hidden: true}, {Name: Agent, Any: []Name{ID, To}},
	{Name: Prompt, Kind: Prose}, {Name: Age, Kind: Duration}, {Name: Admission, Kind: Number}, {Name: LabelSet, Kind: Labels},
	{Name: State, Kind: Enum, Values: []string{"running", "held"}, Macros: []Macro{{"old", "age:>1h"}}},
}

func TestParseLowersEveryShorthand(t *testing.T) {
	has := func(s string) Node { return Text{ID, Pattern{"", s, ""}} }
	for source, want := range map[string]Node{
		"  ":                    And{},
		"Ab":                    has("ab"),
		`"a b:c" it's`:          And{has("a b:c"), has("it's")},
		`'say "x"' "a\"\\"`:     And{has(`say "x"`), has(`a"\`)},
		"a b OR c AND d":        Or{And{has("a"), has("b")}, And{has("c"), has("d")}},
		"a (b OR c)":            And{has("a"), Or{has("b"), has("c")}},
		"-a !b NOT c -(d)":      And{Not{has("a")}, Not{has("b")}, Not{has("c")}, Not{has("d")}},
		`"OR" ORx a-b`:          And{has("or"), has("orx"), has("a-b")},
		"TO:W1,w*":              Or{Text{To, Pattern{"w1"}}, Text{To, Pattern{"w", ""}}},
		`to:"a,*"`:              Text{To, Pattern{"a,*"}},
		"to:ns/w":               Or{Text{To, Pattern{"ns/w"}}, Text{ToID, Pattern{"ns/w"}}},
		"to!=w to=v":            And{Not{Text{To, Pattern{"w"}}}, Text{To, Pattern{"v"}}},
		`to:* prompt:""`:        And{Not{Text{To, Pattern{""}}}, Text{Prompt, Pattern{""}}},
		"agent:x":               Or{Text{ID, Pattern{"x"}}, Text{To, Pattern{"x"}}},
		"prompt:a,b":            Text{Prompt, Pattern{"", "a,b", ""}},
		"id:j#4":                Or{Text{ID, Pattern{"j#4"}}, And{Text{ID, Pattern{"j"}}, Compare{Admission, Equal, 4}}},
		"age:>5m age<=1d12h":    And{Compare{Age, Greater, 300e3}, Compare{Age, AtMost, 36 * 3600e3}},
		"admission:3":           Compare{Admission, Equal, 3},
		"label:Lang=Go,gpu":     And{Label{"Lang", Pattern{"go"}}, Label{"gpu", Pattern{"", ""}}},
		"state:Held state:old ": And{Text{State, Pattern{"held"}}, Compare{Age, Greater, 3600e3}},
	} {
		if got, err := Parse(tiny, source); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v\n%s", source, err, cmp.Diff(want, got))
		}
	}
}

func TestErrorsPointAtTheFault(t *testing.T) {
	for _, c := range []struct{ source, part, words string }{
		{`a "b c`, `"b c`, "never closed"},
		{`'`, `'`, "never closed"},
		{`""`, `""`, "nothing between"},
		{"(a b", "(", "never closed"},
		{"a) b", ")", "has no ("},
		{"a ()", ")", "expected text"},
		{"OR a", "O", "expected text"},
		{"a OR", "OR", "something after"},
		{"a AND OR b", "AND", "something after"},
		{"a - b", "-", "right after"},
		{"審 stat:held", "stat", "did you mean state"},
		{"http://x", "http", "quote it"},
		{"zone=eu", "zone", "label:zone="},
		{"state:runnnng", "runnnng", "did you mean running"},
		{"state:zzz", "zzz", "one of: held"},
		{"to: w1", "to:", "needs a value"},
		{"to:a,", "to:a,", "needs a value"},
		{"to:>a", ">", "cannot be compared"},
		{"age:>5", "age:>5", "with a unit"},
		{"age:5m", "age:5m", "> or <"},
		{"age:>99999999d", "age:>99999999d", "with a unit"},
		{"tokens:NaN", "tokens:NaN", "a number"},
		{"label:a=", "a=", "value after ="},
		{"a\x1b[2J", "\x1b", "U+001B"},
		{strings.Repeat("-", 20) + "a", "-", "nest"},
		{strings.Repeat("a ", 100) + "b", "b", "100 terms"},
		{strings.Repeat("a", MaxBytes) + "z", "z", "2048 bytes"},
	} {
		node, err := Parse(Delegations, c.source)
		e, ok := errors.AsType[*Error](err)
		if !ok || node != nil || c.source[e.Start:e.End] != c.part || !strings.Contains(e.Message, c.words) {
			t.Errorf("%.40q: %#v, want %q at %q", c.source, err, c.words, c.part)
		}
	}
	if _, err := Parse(Delegations, "審 stat:held"); !strings.Contains(err.Error(), "column 3") {
		t.Errorf("columns count characters: %v", err)
	}
}

func TestEveryOfferedCompletionParses(t *testing.T) {
	seen := func(name Name) []string {
		if name == LabelSet {
			return []string{"team name=a,b"}
		}
		return []string{`odd "name" (1)`, "-x", ">y", "bad\x1b"}
	}
	for _, schema := range schemas {
		for _, field := range Complete(schema, "-(", nil) {
			source := "x -" + field.Text
			for _, value := range Complete(schema, source, seen) {
				whole := source[:value.Start] + value.Text
				if node, err := Parse(schema, whole); err != nil || strings.Contains(whole, "bad") {
					t.Errorf("%s: %v", whole, err)
				} else {
					checkNode(t, schema, node)
				}
			}
		}
	}
}

func TestCompletion(t *testing.T) {
	seen := func(Name) []string { return []string{"w2", "W1", "w2", "my agent", "x"} }
	for source, want := range map[string][]string{
		"a -sta":       {"a -state:"},
		"state:held,r": {"state:held,running"},
		"(is:st":       {"(is:stuck"},
		"agent:w":      {"agent:W1", "agent:w2"},
		`to:"my a`:     {`to:"my agent"`},
		"nope:":        nil,
	} {
		var got []string
		for _, c := range Complete(Delegations, source, seen) {
			got = append(got, source[:c.Start]+c.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", source, got, want)
		}
	}
}

func TestPatternsMatchAsARegexpDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := Pattern(rapid.SliceOfN(rapid.StringMatching(`[abé]{0,2}`), 1, 4).Draw(t, "pattern"))
		s := rapid.StringMatching(`[abABéÉ]{0,6}`).Draw(t, "s")
		if want := regexp.MustCompile("^" + strings.Join(pattern, ".*") + "$").MatchString(Fold(s)); pattern.Match(s) != want {
			t.Fatalf("want %v", want)
		}
	})
	if like := (Pattern{`5%_\`, ""}).Like(); like != `5\%\_\\%` {
		t.Errorf("Like: %s", like)
	}
}

func TestAQuotedValueMatchesItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.StringN(0, 20, 60), rapid.StringMatching(`["'\\*,() aOR\n-]{0,6}`)).Draw(t, "name")
		node, err := Parse(tiny, "to:"+Quote(name))
		testkit.Must(t, err)
		self := func(s *string) string { return *s }
		if !Compile(node, Reader[string]{Text: map[Name]func(*string) string{To: self, ToID: self}}).Match(&name, 0) {
			t.Fatalf("%s gave %#v", Quote(name), node)
		}
	})
}

// checkNode holds a tree to what translators rely on.
func checkNode(t *testing.T, schema Schema, node Node) {
	var children []Node
	var name Name
	switch n := node.(type) {
	case And:
		children = n
	case Or:
		children = n
	case Not:
		children = []Node{n.Operand}
	case Text:
		name = n.Field
		n.Pattern.Match("anything")
	case Compare:
		name = n.Field
	case Label:
		name = LabelSet
	default:
		t.Fatalf("a node is %#v", node)
	}
	if field, ok := schema.Field(name); name != "" && (!ok || !field.Stored()) {
		t.Fatalf("%#v tests a field that rows do not have", node)
	}
	for _, child := range children {
		checkNode(t, schema, child)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`state:running -to:w1 age:>5m`, `"a\" b" OR (is:stuck NOT label:a=b,c)`, `id:x*#3 cost>=1e3%`, `'`, "a\xff", "age<1.5d3h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, schema := range schemas {
			node, err := Parse(schema, source)
			if e, ok := errors.AsType[*Error](err); ok {
				if node != nil || e.Start > e.End || e.End > len(source) || strings.ContainsAny(e.Message, "\x1b\n") {
					t.Fatalf("%#v with %#v", e, node)
				}
			} else if checkNode(t, schema, node); cmp.Equal(node, Node(And{})) != (strings.Trim(source, " \t\r\n") == "") {
				t.Fatal("only a blank filter may be empty")
			}
			for _, c := range Complete(schema, source, nil) {
				_ = source[:c.Start]
			}
		}
	})
}
