package ui

import (
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/lipgloss"
	lipglosstable "github.com/charmbracelet/lipgloss/table"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/page"
	"inflight/ui/internal/widget"
)

func busyJob(n, agents int) wire.Delegation {
	d := job(fmt.Sprintf("task-%06d", n), n, fmt.Sprintf("worker-%04d", n%agents), time.Duration(n%100)*time.Second)
	d.Summary, d.Changes = "Run the tests of package number "+fmt.Sprint(n)+" and fix whatever fails.", n%7
	d.Activity = wire.Activity{Phase: wire.PhaseWorking, LastActivity: ago(0), Tool: "go test ./...", Usage: wire.Usage{Tokens: uint64(n)}}
	return d
}

func largeFleet(agents, live, over int) []model.Change {
	workers := make([]wire.Agent, agents)
	for i := range workers {
		workers[i] = worker(fmt.Sprintf("worker-%04d", i), 4, 8, location(wire.LocationReady, 1, 1))
	}
	rows := make([]wire.Delegation, over+live)
	for i := range rows {
		if rows[i] = busyJob(i+1, agents); i < over {
			rows[i] = ended(rows[i], wire.StateCompleted, "Done.")
		}
	}
	return snapshot(workers, rows...)
}

// benchApp is a 200x50 dashboard that is driven directly, with no event loop.
func benchApp(t testing.TB, changes []model.Change) *app {
	t.Helper()
	hub := newFakeHub()
	a, err := newApp(Options{Open: func(string) (Session, error) { return Session{Source: hub, Commands: hub}, nil }},
		terminal{getenv: func(name string) string { return map[string]string{"COLORTERM": "truecolor"}[name] }})
	testkit.Must(t, err)
	t.Cleanup(a.stop)
	a.width, a.height, a.session.Access = 200, 50, hub.access
	a.session.Apply(a, stamped(changes))
	a.session.Settle(a)
	a.View()
	return a
}

func redraw(a *app) {
	a.frame = ""
	a.View()
}

func BenchmarkFrame(b *testing.B) {
	small, large := benchApp(b, largeFleet(50, 50, 50)), benchApp(b, largeFleet(1000, 4096, 10_000))
	for view, v := range actions().views()[:5] {
		name := v.opens.Name
		for _, c := range []struct {
			size string
			app  *app
		}{{"100-rows", small}, {"14096-rows", large}} {
			b.Run(name+"/"+c.size, func(b *testing.B) {
				c.app.showView(view)
				c.app.session.Settle(c.app)
				b.ReportAllocs()
				for b.Loop() {
					redraw(c.app)
				}
			})
		}
	}
	b.Run("Delegations/lipgloss-table", func(b *testing.B) { benchmarkLipglossTable(b, large) })
}

// benchmarkLipglossTable draws the cells that the Delegations view shows, with their texts made beforehand.
func benchmarkLipglossTable(b *testing.B, a *app) {
	a.showView(1)
	redraw(a)
	var cells [][]string
	for line := range strings.Lines(ansi.Strip(a.View())) {
		if strings.HasPrefix(line, "│") {
			cells = append(cells, regexp.MustCompile(`  +`).Split(strings.Trim(line, "│┃▌ \n"), -1))
		}
	}
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.TrueColor)
	styles := []lipgloss.Style{renderer.NewStyle().PaddingRight(2).Foreground(lipgloss.Color("#62c9dc")), renderer.NewStyle().PaddingRight(2)}
	b.ReportAllocs()
	for b.Loop() {
		lipglosstable.New().Width(a.width).Wrap(false).BorderColumn(false).Headers(cells[0]...).Rows(cells[1:]...).
			StyleFunc(func(_, column int) lipgloss.Style { return styles[column%2] }).Render()
	}
}

func TestAFrameCostsTheVisibleRows(t *testing.T) {
	small, large := benchApp(t, largeFleet(50, 50, 50)), benchApp(t, largeFleet(1000, 4096, 10_000))
	for view, v := range actions().views()[:5] {
		name := v.opens.Name
		allocations := func(a *app) float64 {
			a.showView(view)
			return testing.AllocsPerRun(3, func() { redraw(a) })
		}
		if few, many := allocations(small), allocations(large); many > 1.5*few {
			t.Errorf("%s: %.0f allocations for a large fleet, %.0f for a small one", name, many, few)
		}
	}
}

// churn starts and ends delegations with a detail page open, and returns the heap in use afterwards.
func churn(a *app, first, events int) uint64 {
	const perBatch = 2000
	for next := first; next < first+events/2; {
		batch := make([]model.Change, 0, perBatch)
		for ; len(batch) < perBatch; next++ {
			d := busyJob(next, 1000)
			batch = append(batch, model.Change{Changes: &wire.Changes{Delegations: []wire.Delegation{d}}},
				model.Change{Changes: &wire.Changes{Delegations: []wire.Delegation{ended(d, wire.StateCompleted, "Done.")}}})
		}
		a.session.Apply(a, stamped(batch))
		a.session.Settle(a)
		redraw(a)
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	runtime.KeepAlive(a)
	return stats.HeapAlloc
}

func TestTheHeapLevelsOffAndLiveRowsStay(t *testing.T) {
	a := benchApp(t, largeFleet(1000, 500, 0))
	page.OpenRow(a)
	full := churn(a, 100_000, 30_000)
	if later := churn(a, 200_000, 50_000); later > full+full/5 || a.session.Fleet.Counts().Live != 500 {
		t.Errorf("the heap went from %d to %d bytes, with %d of 500 live rows left", full, later, a.session.Fleet.Counts().Live)
	}
}

// BenchmarkFrameWithAFullQueue shows the queue's end, where each row needs its position and what it waits for.
func BenchmarkFrameWithAFullQueue(b *testing.B) {
	changes := largeFleet(1000, 4096, 0)
	for i := range 100_000 {
		row := queued(fmt.Sprint("queued-", i), 5000+i, "Fix the tests.", wire.Priority(i%3))
		changes[2].Changes.Delegations = append(changes[2].Changes.Delegations, row)
	}
	a := benchApp(b, changes)
	a.Page().Move(widget.Motion{Ends: 1})
	for b.Loop() {
		redraw(a)
	}
	b.ReportMetric(float64(churn(a, 0, 0))/1e6, "MB")
}
