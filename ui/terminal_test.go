package ui

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// tainted appends s to every text in v that a remote peer chooses freely.
func tainted[T any](v T, s string) T {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Interface().(type) {
		case wire.Time, wire.BootID, wire.Namespace, wire.State, wire.AgentType, wire.Phase, wire.LocationState:
			return
		}
		switch v.Kind() {
		case reflect.String:
			v.SetString(v.String() + s)
		case reflect.Pointer:
			if !v.IsNil() {
				walk(v.Elem())
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Map:
			v.Set(reflect.ValueOf(wire.Labels{"role" + s: s}))
		case reflect.Struct:
			for _, field := range v.Fields() {
				walk(field)
			}
		}
	}
	walk(reflect.ValueOf(&v).Elem())
	return v
}

func (d *driver) taintedStory(s string) {
	d.story()
	detail, _ := d.app.session.Fleet.Detail(ref("migrate-7f3a", 412))
	rows, history := tainted(storyRows(), s), d.hub.history
	d.hub.history = func(q wire.HistoryQuery) (wire.HistoryPage, error) {
		page, err := history(q)
		return tainted(page, s), err
	}
	changes := snapshot(tainted(storyAgents(), s), rows...)
	changes[0].Link.URL, changes[2].Changes.Status.ConfigError = s, s
	detail.Detail = tainted(detail.Detail, s)
	d.feed(append(changes, model.Change{Detail: &detail.Detail})...)
	d.press("g")
}

func TestRemoteTextNeverEscapesOrBreaksABorder(t *testing.T) {
	for name, c := range map[string]struct {
		text   string
		widths []int
	}{
		"controls": {"\x1b[2J\x1b[H\x1b]0;title\a\x1b]52;c;eA==\a\r\n\b\u009b31m\u202e\xff\x1b[", []int{80, 200}},
		"wide":     {"審查員\U0001F399\uFE0F👨‍👩‍👧‍👦e\u0301", []int{20, 60, 61, 79, 80, 97, 110, 141, 199, 200}},
	} {
		for scene, keys := range scenes {
			t.Run(name+"/"+scene, func(t *testing.T) {
				screenTest(t, func(d *driver) {
					d.taintedStory(c.text)
					d.press(keys...)
					for _, width := range c.widths {
						d.resize(width, 30)
						d.fits()
						same(d, strings.Count(d.screen(), "👨"), strings.Count(d.screen(), "👨‍👩‍👧‍👦"))
					}
				}, staged)
			})
		}
	}
}

func TestEverySceneFitsEveryWindow(t *testing.T) {
	for scene, keys := range scenes {
		t.Run(scene, func(t *testing.T) {
			screenTest(t, func(d *driver) {
				d.story()
				d.press(append(keys, "end")...)
				for _, size := range [][2]int{{0, 0}, {1, 1}, {20, 5}, {59, 40}, {60, 15}, {300, 15}, {60, 80}, {300, 80}, {80, 24}} {
					d.resize(size[0], size[1])
					d.fits()
					if !d.app.tooSmall() {
						d.see("inflight", "╭")
					}
				}
			}, staged)
		})
	}
}

func TestASCIIHasAStandInForEveryGlyph(t *testing.T) {
	look := theme.New(theme.Palette{}, theme.NoColor, true)
	sources, _ := filepath.Glob("*.go")
	more, _ := filepath.Glob("internal/*/*.go")
	for _, path := range append(sources, more...) {
		source, err := os.ReadFile(path)
		testkit.Must(t, err)
		for _, r := range string(source) {
			if !strings.HasSuffix(path, "_test.go") && look.Glyph(r) >= utf8.RuneSelf {
				t.Errorf("%s draws %c", path, r)
			}
		}
	}
}

func TestCopyAndSaveGiveTheSourceNotTheRendering(t *testing.T) {
	dir, result := t.TempDir(), "match[] = 1\n\tindented\t"+strings.Repeat("long ", 200)+"\n"
	screenTest(t, func(d *driver) {
		row := ended(job("=1+1", 1, "build-3", 0), wire.StateCompleted, "match[] = 1")
		d.hub.details[row.Ref] = wire.Detail{Delegation: row, Result: result[:20]}
		d.hub.wholes[row.Ref] = wire.Whole{Outcome: &wire.Outcome{Status: wire.Completed, Result: &result}}
		d.connect(row)
		copied := func(s string) string { return "\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(s)) + "\a" }
		d.press("y", "e", "j", "enter", "enter", "y")
		same(d, d.terminalOutput(), backgroundQuery+copied("=1+1#1")+copied(result))
		d.env["TMUX"] = "on"
		d.press("y", "e", "enter", "e", "enter")
		same(d, strings.HasSuffix(d.terminalOutput(), "\x1bPtmux;\x1b"+copied(result)+"\x1b\\"), true)

		csv, _ := os.ReadFile(filepath.Join(dir, "inflight-delegations-20000101-030000.csv"))
		same(d, strings.Contains(string(csv), "'=1+1"), true)
		for _, name := range []string{"inflight-delegation-20000101-030000.json", "inflight-delegation-20000101-030000-2.json"} {
			var saved wire.Detail
			data, _ := os.ReadFile(filepath.Join(dir, name))
			same(d, widget.ErrorText(wire.Unmarshal(data, &saved))+saved.Result, result)
		}
		result = strings.Repeat("x", maxCopyBytes+1)
		d.press("y")
		d.see("Not copied", "press e")
		d.app.opts.saveDir = filepath.Join(dir, "missing")
		d.press("e", "enter")
		d.see("Not saved")
	}, func(o *Options, _ *Session) { o.saveDir = dir })
}

func TestEachEndingReadsTheSameOnEverySurface(t *testing.T) {
	screenTest(t, func(d *driver) {
		var rows []wire.Delegation
		states := []wire.State{"completed", "failed", "timeout", "cancelled", "target_disconnected", "lost"}
		for i, state := range states {
			rows = append(rows, ended(job(string(rune('a'+i)), i+1, "build-3", time.Second), state, ""))
		}
		d.connect(rows...)
		d.resize(140, 30)
		d.see("running 0", "failed 60%", `done +a `, `failed +b `, `timeout +c `, `cancelled +d `, `disconnected +e `, `lost +f `)
		for i := range states {
			row, _ := session.SelectedWork(d.app)
			json, _ := page.Clips(d.app.Page())[2].Text()
			same(d, strings.Contains(json, `"state":"`+string(states[row.Admission-1])+`"`), true)
			same(d, int(row.Admission), len(states)-i)
			d.press("j")
		}
	})
}

func TestTheBackgroundReplyPicksThePaletteAndIsNeverKeys(t *testing.T) {
	for name, reads := range map[string][]string{
		"BEL":   {"alt+]", "11;rgb:ffff/fafa/eded", "ctrl+g"},
		"ST":    {"alt+]", "11;rgb:ff/fa/ed", `alt+\`},
		"split": {"esc", "]1", "1;rgb:ffff/fa", "fa/eded", "esc", `\`},
	} {
		t.Run(name, func(t *testing.T) {
			screenTest(t, func(d *driver) {
				d.story()
				d.press("2")
				screen, dark := d.screen(), d.app.View()
				d.press(reads...)
				same(d, d.screen(), screen)
				same(d, d.app.View() == dark, false)
				d.press("alt+]", "j")
				d.see(`▌ ◆ held`)
			})
		})
	}
}

func TestAUserThemeIsReloadedAndABadEditKeepsIt(t *testing.T) {
	var file atomic.Value
	file.Store(`colors.accent = "#010203"`)
	screenTest(t, func(d *driver) {
		same(d, strings.Contains(d.app.View(), "38;2;1;2;3"), true)
		for _, edit := range []string{`colors.accent = "#040506"`, `colors.accent = "blue"`} {
			file.Store(edit)
			d.wait(2 * themePollEvery)
			same(d, strings.Contains(d.app.View(), "38;2;4;5;6"), true)
		}
		d.see(`Theme file not reloaded: colors.accent`)
	}, func(o *Options, _ *Session) {
		o.UserTheme = func() (theme.Scheme, error) { return theme.Parse([]byte(file.Load().(string))) }
	})
}

func TestRemappedKeysDriveDispatchFooterAndHelp(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(abc())
		d.press("x", "y")
		d.see("delete cancel")
		d.press("?")
		d.see(`delete X +cancel the marked`)
		d.press("esc", "delete", "y")
		d.acted(cancelOf("A", 3))
	}, func(o *Options, _ *Session) { o.Keys = map[string][]string{"cancel": {"delete", "X"}} })
}

func TestABadRemappingNamesTheFault(t *testing.T) {
	for want, keys := range map[string]map[string][]string{
		`no action "kill"`:              {"kill": {"K"}},
		`"control-x" is not a key`:      {"cancel": {"control-x"}},
		`"ctrl+d" is pressed by habit`:  {"cancel": {"ctrl+d"}},
		`"j" would be both cancel and`:  {"cancel": {"j"}},
		`"ctrl+c" always quits`:         {"copy": {"ctrl+c"}},
		`"." would be both step and up`: {"up": {"."}},
	} {
		if err := (Options{Keys: keys}).Check(); !strings.Contains(widget.ErrorText(err), want) {
			t.Errorf("%v: got %v, want %s", keys, err, want)
		}
	}
	if err := errors.Join(Options{}.Check(), Options{Keys: map[string][]string{"cancel": {}}}.Check()); err != nil {
		t.Error(err)
	}
}

func FuzzParseBackground(f *testing.F) {
	f.Add("11;rgb:ffff/0/80")
	f.Fuzz(func(t *testing.T, text string) {
		if color := parseBackground(text); color != nil && *color > 0xffffff {
			t.Errorf("%q is out of range", text)
		}
	})
}

func TestASessionIsHandedOnWhole(t *testing.T) {
	hub, fails := newFakeHub(), func() error { return nil }
	config := reflect.ValueOf(Session{hub, hub, "why", true, &fakePlayer{}, newFakeTranscript(), "DEMO", []string{"a"}, true, true, func() bool { return true }, fails, fails}.config())
	for field := range reflect.TypeFor[Session]().Fields() {
		if config.FieldByName(field.Name).IsZero() {
			t.Errorf("%s is dropped", field.Name)
		}
	}
}

func TestANotificationNamesWhatIsNewAndStaysText(t *testing.T) {
	screenTest(t, func(d *driver) {
		asking := func(id string, admission int, asks string) wire.Delegation {
			row := job(id, admission, "build-3", 0)
			row.State, row.Request, row.Asks = wire.StateHeld, "r1", asks
			return row
		}
		d.connect(asking("first", 1, "ls"))
		first := backgroundQuery + "\x1b]9;inflight prod: first#1: held for a decision: ls\a"
		d.put(asking("second", 2, "rm\a\x1b[2J"))
		same(d, d.terminalOutput(), first)
		d.wait(alertEvery + time.Second)
		same(d, d.terminalOutput(), first+"\x1b]9;inflight prod: second#2: held for a decision: rm␇␛[2J (and 1 more)\a")
	}, func(o *Options, _ *Session) { o.Notify = true })
}

func TestRECAndACopyClaimOnlyWhatIsSo(t *testing.T) {
	recording := true
	screenTest(t, func(d *driver) {
		d.connect(abc())
		d.see(" REC ")
		recording, d.env["TMUX"] = false, "on"
		d.press("y")
		d.seeNo("REC", "Copied")
		d.see("Sent A#3 to tmux", "set-clipboard")
	}, func(_ *Options, s *Session) { s.Recording = func() bool { return recording } })
}

func TestSuspendNeverFreezesWork(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		d.press("ctrl+z")
		same(d, d.suspended, true)
		d.suspended = false
		d.press("n", "Run it.", "ctrl+s", "ctrl+z")
		d.see("Not suspended")
		same(d, d.suspended, false)
	}, func(_ *Options, s *Session) { s.OwnsSpawned = true })
}
