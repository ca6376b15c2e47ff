package page

import (
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/model"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

func TestParsePeriod(t *testing.T) {
	now := time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"02:30..03:30":            "Mar 04 02:30:00 to Mar 04 03:30:00",
		"23:00..01:00":            "Mar 03 23:00:00 to Mar 04 01:00:00",
		"3h..2h":                  "Mar 04 06:00:00 to Mar 04 07:00:00",
		"2d":                      "since Mar 02 09:00:00",
		"2027-02-01 02:30..02:45": "Feb 01 02:30:00 to Feb 01 02:45:00",
		"2h..3h":                  "before it starts",
		"lately":                  "is not a time",
	} {
		if p, err := parsePeriod(text, now); !strings.Contains(p.label+widget.ErrorText(err), want) {
			t.Errorf("%s: got %q, %v; want %q", text, p.label, err, want)
		}
	}
}

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

func FuzzParsePeriod(f *testing.F) {
	f.Add("02:30..03:30")
	f.Add("3d..")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := parsePeriod(text, time.Unix(1e9, 0)); err == nil && !p.until.IsZero() && !p.until.After(p.since) {
			t.Errorf("%q ends before it starts", text)
		}
	})
}

func TestEveryColumnSortsByAFieldThatExists(t *testing.T) {
	s := session.New(t.Context(), nil, "", session.Config{})
	for view, fields := range map[session.Page][]string{
		NewDelegations(s): model.SortFields[model.Delegation](), NewAgents(s): model.SortFields[model.Agent](), NewPlugins(s): model.SortFields[model.PluginRow](),
	} {
		for _, c := range view.(sortable).sortColumns() {
			if !slices.Contains(fields, c.field) {
				t.Errorf("%T sorts %s by %q, which is not one of %v", view, c.title, c.field, fields)
			}
		}
	}
}
