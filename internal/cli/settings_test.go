package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

func TestEverySettingOfAContextCanBeOverridden(t *testing.T) {
	full := settings{Context: fieldguard.Full[config.Context]()}
	if got := (settings{}).under(full); got != full {
		t.Errorf("dropped from the top layer: %v", fieldguard.Unset(got.Context))
	}
	if got := full.under(settings{}); got != full {
		t.Errorf("dropped from the bottom layer: %v", fieldguard.Unset(got.Context))
	}
}

func TestASocketAndAnOperatorReplaceEachOther(t *testing.T) {
	socket, operator := settings{Context: config.Context{Socket: "s"}}, settings{Context: config.Context{Operator: "o"}}
	if socket.under(operator) != operator || operator.under(socket) != socket {
		t.Error("both are left set")
	}
}

func TestParseRef(t *testing.T) {
	for typed, want := range map[string]wire.Ref{
		"job": {ID: "job"}, "job#12": {ID: "job", Admission: 12}, "pr#7#12": {ID: "pr#7", Admission: 12},
		"job#x": {ID: "job#x"}, "job#0": {ID: "job#0"},
	} {
		if got := parseRef(typed); got != want {
			t.Errorf("%s: %+v", typed, got)
		}
	}
}

func TestParseMoment(t *testing.T) {
	at := func(day, hour int) time.Time { return time.Date(2027, 6, day, hour, 0, 0, 0, time.Local) }
	for typed, want := range map[string]time.Time{
		"2h": at(4, 7), "1d": at(3, 9), "03:00": at(4, 3), "23:00": at(3, 23), "2027-06-01": at(1, 0), "2027-06-01 03:00": at(1, 3),
		"2027-06-01T03:00:00+08:00": time.Date(2027, 5, 31, 19, 0, 0, 0, time.UTC),
	} {
		if got, err := parseMoment(typed, at(4, 9)); err != nil || !got.Equal(want) {
			t.Errorf("%s: %v, %v", typed, got, err)
		}
	}
}

func TestSavedPrompts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "prompts.json")
	write := func(content string) {
		testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	write(`{"version":1,"prompts":["one\n\ttwo"]}`)
	prompts, err := loadPrompts(path)
	if err == nil {
		err = savePrompts(path, append(prompts, "three"))
	}
	if prompts, _ = loadPrompts(path); err != nil || !slices.Equal(prompts, []string{"one\n\ttwo", "three"}) {
		t.Errorf("format 1: %q, %v", prompts, err)
	}
	const newer = `{"version":2,"prompts":[]}`
	write(newer)
	err = savePrompts(path, prompts)
	if kept, _ := os.ReadFile(path); err == nil || string(kept) != newer {
		t.Errorf("a newer file became %s (%v)", kept, err)
	}
}

func TestAPromptIsReadByteForByteAfterItsByteOrderMark(t *testing.T) {
	for _, saved := range []string{"é\r\n", "\ufeffé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00"} {
		if got, err := readPrompt("-", strings.NewReader(saved)); err != nil || got != "é\r\n" {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
	if _, err := readPrompt("-", strings.NewReader("caf\xe9 noir")); err == nil {
		t.Error("Latin-1 was taken for UTF-8")
	}
}
