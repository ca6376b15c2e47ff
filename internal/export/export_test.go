package export

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

var now = time.Date(2027, 3, 4, 9, 10, 0, 0, time.UTC)

func written[R Row](t *testing.T, format Format, rows ...R) string {
	t.Helper()
	var out strings.Builder
	testkit.Must(t, Write(&out, format, rows, now))
	return out.String()
}

func records(t *testing.T, file string) [][]string {
	t.Helper()
	all, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	testkit.Must(t, err)
	return all
}

func checkWhole[R Row](t *testing.T, row R) {
	t.Helper()
	var back []R
	if err := wire.Unmarshal([]byte(written(t, JSON, row, row)), &back); err != nil || !cmp.Equal(back, []R{row, row}) {
		t.Errorf("%T: %v\n%s", row, err, cmp.Diff([]R{row, row}, back))
	}
	file := records(t, written(t, CSV, row))
	for i, name := range file[0] {
		if file[1][i] == "" {
			t.Errorf("%T: column %s is empty for a full row", row, name)
		}
	}
	var zero R
	if written[R](t, JSON) != "[]\n" || len(records(t, written[R](t, CSV))) != 1 || strings.Count(written(t, Table, zero), "\n") != 2 {
		t.Errorf("%T: empty output is malformed", row)
	}
}

func TestEveryRowTypeIsWrittenWhole(t *testing.T) {
	d := fieldguard.Full[model.Delegation]()
	d.Depth, d.Last = 0, false // a place in a tree is not part of the record
	checkWhole(t, d)
	a := fieldguard.Full[model.Agent]()
	a.Unsized = false // it blanks the capacity
	checkWhole(t, a)
	checkWhole(t, fieldguard.Full[model.PluginRow]())
	checkWhole(t, fieldguard.Full[model.Event]())
	checkWhole(t, fieldguard.Full[wire.AgentStats]())
}

func TestASpreadsheetRunsNoCell(t *testing.T) {
	for source, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@x": "'@x", " \n=1": "' \n=1", "\tx": "'\tx", "＝1": "'＝1", "\r=1": "'␍=1",
		"match[]\t\"a,b\"\nnext": "match[]\t\"a,b\"\nnext", "a=b": "a=b",
	} {
		row := records(t, written(t, CSV, model.Event{Text: source}))[1]
		if got := row[len(row)-1]; got != want {
			t.Errorf("%q became %q, want %q", source, got, want)
		}
	}
}

func TestAQueuedRowKeepsItsNegativePriorityAndHasNoDuration(t *testing.T) {
	row := model.Delegation{Delegation: wire.Delegation{
		State: wire.StateWaiting, Started: wire.At(now.Add(-time.Minute)), Durability: wire.Durability{Queued: true, Priority: -5},
	}}
	file := records(t, written(t, CSV, Past{row}))
	for name, want := range map[string]string{"priority": "-5", "duration_ms": ""} {
		if got := file[1][slices.Index(file[0], name)]; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestNoFormatLetsControlsThrough(t *testing.T) {
	const hostile = "a\x1b[2J\x07\u009b\u202e\x7f\rz"
	row := model.Event{ID: hostile, Text: hostile, From: hostile}
	for _, format := range []Format{Table, JSON, CSV} {
		if out := written(t, format, row); strings.ContainsFunc(strings.ReplaceAll(out, "\n", ""), text.Unsafe) {
			t.Errorf("%s: %q", format, out)
		}
	}
	var back []struct{ Text string }
	if err := json.Unmarshal([]byte(written(t, JSON, row)), &back); err != nil || back[0].Text != hostile {
		t.Errorf("JSON changed the text: %q, %v", back, err)
	}
}

func TestTablesAlignByWidthAndSayWhatIsUnknown(t *testing.T) {
	rows := []model.Delegation{
		{Delegation: wire.Delegation{
			Ref: wire.Ref{ID: "審查", Admission: 7}, Namespace: "n", From: "n/p", To: "n/w", State: wire.StateRunning, Summary: "Review.",
			Started: wire.At(now.Add(-372 * time.Second)), Deadline: wire.At(now.Add(9 * time.Second)),
		}, Standing: model.Standing{Attention: "silent 4m"}},
		{Delegation: wire.Delegation{Ref: wire.Ref{ID: "b", Admission: 8}, State: wire.StateLost}},
	}
	want := "" +
		"ID      STATE    FROM  TO  AGE    DURATION  LEFT  TASK     NOW\n" +
		"審查#7  running  p     w   6m12s  6m12s     9s    Review.  silent 4m\n" +
		"b#8     lost     -     -   -      -         -     -        -\n"
	if got := written(t, Table, rows...); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestBatchesMakeOneDocumentAndStreamsMakeLines(t *testing.T) {
	rows := []model.Event{{Seq: 1}, {Seq: 2}}
	for _, format := range []Format{Table, JSON, CSV} {
		var out strings.Builder
		w := NewWriter[model.Event](&out, format)
		if err := errors.Join(w.Write(nil, now), w.Write(rows[:1], now), w.Write(rows[1:], now), w.Close()); err != nil || out.String() != written(t, format, rows...) {
			t.Errorf("%s: %v\n%s", format, err, &out)
		}
	}
	var out strings.Builder
	testkit.Must(t, NewStream[model.Event](&out, JSON).Write(rows, now))
	if lines := strings.Split(out.String(), "\n"); len(lines) != 3 || !json.Valid([]byte(lines[0])) || !json.Valid([]byte(lines[1])) {
		t.Errorf("lines: %q", lines)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space") }

func TestErrorsAreReported(t *testing.T) {
	for _, format := range []Format{Table, JSON, CSV} {
		if err := Write(fullDisk{}, format, []model.Event{{}}, now); err == nil {
			t.Errorf("%s hid a failed write", format)
		}
	}
	var format Format
	if format.Set("yaml") == nil || format.Set("JSON") != nil || format != JSON {
		t.Errorf("format is %q", format)
	}
}

func TestHistoryDiffersOnlyInItsTable(t *testing.T) {
	d := fieldguard.Full[model.Delegation]()
	d.Position, d.Stop = 0, ""
	d.Attention, d.Conclusion, d.Started = "", "done", wire.At(time.Date(2027, 3, 4, 3, 0, 0, 0, time.Local))
	for _, format := range []Format{JSON, CSV} {
		if got, want := written(t, format, Past{d}), written(t, format, d); got != want {
			t.Errorf("%s: %s", format, cmp.Diff(want, got))
		}
	}
	header, row, _ := strings.Cut(written(t, Table, Past{d}), "\n")
	if strings.Join(strings.Fields(header), " ") != "ID STATE FROM TO STARTED DURATION TASK RESULT" ||
		!strings.Contains(row, "2027-03-04 03:00:00") || !strings.HasSuffix(row, "done\n") {
		t.Errorf("got\n%s\n%s", header, row)
	}
}
