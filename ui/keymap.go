package ui

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/theme"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// mode says in which kind of session an action exists.
type mode uint8

const (
	always mode = iota
	onHub
	inReplay
)

// scope reports whether an action applies to a kind of page.
type scope func(session.Kind) bool

var everywhere scope = func(session.Kind) bool { return true }

func with(trait session.Traits) scope {
	return func(kind session.Kind) bool { return kind.Has(trait) }
}

func only(one session.Kind) scope {
	return func(kind session.Kind) bool { return kind == one }
}

func (s scope) except(one session.Kind) scope {
	return func(kind session.Kind) bool { return kind != one && s(kind) }
}

// action is everything about one thing that a key does.
type action struct {
	name    string // in the config file
	keys    []string
	help    string
	scope   scope
	mode    mode
	writes  bool
	hint    string                         // its word in the footer; empty leaves it to help
	hintFor func(*model.Delegation) string // its word for the selected row, where that is not hint; may be nil
	offered func(session.Host) bool        // whether the footer has it now; nil means always
	why     func(session.Host) string      // why it cannot run now, or ""
	run     func(session.Host) tea.Cmd
	motion  widget.Motion // set when it scrolls, or moves a cursor

	noHintOn []session.Kind // pages whose footer needs the room for keys of their own

	opens   session.Kind                        // every kind of page is named by one of the actions that lead to it
	newView func(*session.Session) session.Page // set when that page is a numbered view

	yields     bool // it came after the first release, so a file that gives its key to another action still loads
	choosesRow bool // the user is now working on the selected row, so the cursor never leaves it by itself

	group string
}

// keymap is the action table with the user's keys.
type keymap []action

// These are harmless in one popular tool and destructive in another.
var habitKeys = []string{"c", "r", "ctrl+d", "ctrl+k", "enter", "esc", "y"}

func newKeymap(remapped map[string][]string) (keymap, error) {
	m := actions()
	kinds := m.kinds()
	for _, name := range slices.Sorted(maps.Keys(remapped)) {
		act := m.named(name)
		if act == nil {
			return nil, fmt.Errorf("keys: there is no action %q: use one of %s", name, text.ListFunc(m, ", ", func(act action) string { return act.name }))
		}
		if err := act.remap(remapped[name]); err != nil {
			return nil, fmt.Errorf("keys: %s: %w", name, err)
		}
	}
	for i := range m {
		act := &m[i]
		if _, chosen := remapped[act.name]; act.yields && !chosen {
			for name := range remapped {
				act.giveWayTo(*m.named(name), kinds)
			}
		}
	}
	for i, act := range m {
		for _, other := range m[:i] {
			if shared := act.clash(other, kinds); shared != "" {
				return nil, fmt.Errorf("keys: %q would be both %s and %s: give one of them another key", shared, other.name, act.name)
			}
		}
	}
	return m, nil
}

func (act *action) remap(keys []string) error {
	for _, name := range keys {
		switch {
		case !isKey(name):
			return fmt.Errorf("%q is not a key: write one character, or a name such as enter, space, f5 or ctrl+x", name)
		case name == "ctrl+c":
			return fmt.Errorf("%q always quits: choose another key", name)
		case act.writes && slices.Contains(habitKeys, name):
			return fmt.Errorf("%q is pressed by habit, so it may never write: choose another key", name)
		}
	}
	act.keys = keys
	return nil
}

func (act *action) giveWayTo(other action, kinds []session.Kind) {
	if act.clash(other, kinds) != "" {
		act.keys = slices.DeleteFunc(act.keys, func(key string) bool { return slices.Contains(other.keys, key) })
	}
}

// clash returns a key that would mean both actions on one of the kinds of page, or "".
func (act *action) clash(other action, kinds []session.Kind) string {
	meet := slices.ContainsFunc(kinds, func(kind session.Kind) bool { return act.scope(kind) && other.scope(kind) })
	if !meet || (act.mode != other.mode && act.mode != always && other.mode != always) {
		return ""
	}
	for _, name := range act.keys {
		if slices.Contains(other.keys, name) {
			return name
		}
	}
	return ""
}

func isKey(name string) bool {
	name = strings.TrimPrefix(name, "alt+")
	if r, size := utf8.DecodeRuneInString(name); size == len(name) {
		return size > 0 && unicode.IsGraphic(r) && r != ' '
	}
	for t := tea.KeyF20; t <= tea.KeyBackspace; t++ {
		if t != tea.KeyRunes && widget.KeyName(tea.KeyMsg{Type: t}) == name {
			return true
		}
	}
	return false
}

func (m keymap) named(name string) *action {
	if i := slices.IndexFunc(m, func(act action) bool { return act.name == name }); i >= 0 {
		return &m[i]
	}
	return nil
}

// kinds returns every kind of page.
func (m keymap) kinds() (kinds []session.Kind) {
	for _, act := range m {
		if act.opens != (session.Kind{}) {
			kinds = append(kinds, act.opens)
		}
	}
	return kinds
}

// views returns the actions of the numbered views, in the order of their tabs.
func (m keymap) views() (views []*action) {
	for i := range m {
		if m[i].newView != nil {
			views = append(views, &m[i])
		}
	}
	return views
}

// Key returns the first key of an action, for a sentence on screen.
func (m keymap) Key(name string) string {
	if keys := m.named(name).keys; len(keys) > 0 {
		return keys[0]
	}
	return "(" + name + ", unbound)"
}

func (m keymap) Is(press tea.KeyMsg, name string) bool {
	return slices.Contains(m.named(name).keys, widget.KeyName(press))
}

// Motion returns the movement that a key stands for, so that dialogs scroll as pages do.
func (m keymap) Motion(press tea.KeyMsg) (widget.Motion, bool) {
	for _, act := range m {
		if act.motion != (widget.Motion{}) && slices.Contains(act.keys, widget.KeyName(press)) {
			return act.motion, true
		}
	}
	return widget.Motion{}, false
}

// applies reports whether the action belongs to the page and the kind of session on screen.
func (act *action) applies(host session.Host) bool {
	return act.scope(page.KindOf(host.Page())) && (act.mode == always || (act.mode == inReplay) == (host.Session().Player != nil))
}

// disabled says why an action cannot run now, or returns "".
func (act *action) disabled(host session.Host) string {
	if why := host.Session().WhyReadOnly(); act.writes && why != "" {
		return why
	}
	if act.why == nil {
		return ""
	}
	return act.why(host)
}

func (a *app) dispatch(press tea.KeyMsg) tea.Cmd {
	name := widget.KeyName(press)
	for i := range a.keys {
		act := &a.keys[i]
		if !act.applies(a) || !slices.Contains(act.keys, name) {
			continue
		}
		if why := act.disabled(a); why != "" {
			return a.Warn(why)
		}
		if act.choosesRow {
			page.PinCursor(a)
		}
		return act.run(a)
	}
	if press.Type == tea.KeyRunes {
		a.notices.latest = &notice{a.clock.Now(), theme.Muted, fmt.Sprintf("%s does nothing here; %s lists the keys.", name, a.keys.Key("help"))}
	}
	return nil
}

// onApp adapts the dashboard's own actions, which need more of it than a page sees.
func onApp[T any](f func(*app) T) func(session.Host) T {
	return func(host session.Host) T { return f(host.(*app)) }
}
