package ui

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/dialog"
	"inflight/ui/internal/session"
)

const themePollEvery = time.Second

// look is the theme in use and what it was made from.
type look struct {
	*theme.Theme
	name    string // empty while the user's file is in use
	scheme  theme.Scheme
	dark    bool
	depth   theme.Depth
	ascii   bool
	problem string // why the user's file is not in use
}

func newLook(opts Options, getenv func(string) string) (look, error) {
	l := look{name: cmp.Or(opts.Theme, "auto"), dark: true, depth: theme.DetectDepth(getenv), ascii: opts.ASCII}
	// Until the terminal answers, the only hint is "foreground;background" in colour numbers.
	hint := getenv("COLORFGBG")
	if n, err := strconv.Atoi(hint[strings.LastIndexByte(hint, ';')+1:]); err == nil {
		l.dark = n != 7 && n < 9
	}
	load := opts.UserTheme
	if load == nil {
		load = func() (theme.Scheme, error) { return theme.Builtin(opts.Theme) }
	} else {
		l.name = ""
	}
	scheme, err := load()
	l.use(scheme)
	return l, err
}

func (l *look) use(scheme theme.Scheme) {
	l.scheme, l.Theme = scheme, theme.New(scheme.For(l.dark), l.depth, l.ascii)
}

func (l *look) onBackground(color theme.Color) {
	l.dark = color.Dark()
	l.use(l.scheme)
}

// watchTheme reports the user's file once it reads differently. A bad edit keeps the last good theme.
func (a *app) watchTheme(last theme.Scheme, lastProblem string) tea.Cmd {
	if a.opts.UserTheme == nil {
		return nil
	}
	return func() tea.Msg {
		for session.Sleep(a.ctx, a.clock, themePollEvery) {
			scheme, err := a.opts.UserTheme()
			problem := ""
			if err != nil {
				scheme, problem = last, err.Error()
			}
			if scheme == last && problem == lastProblem {
				continue
			}
			return session.Step(func(session.Host) tea.Cmd {
				a.look.problem = problem
				if a.look.name == "" {
					a.look.use(scheme)
				}
				return a.watchTheme(scheme, problem)
			})
		}
		return nil
	}
}

func (a *app) pickTheme() tea.Cmd {
	p := &dialog.Picker{Title: "Theme, until you quit"}
	add := func(label, name string, load func() (theme.Scheme, error)) {
		p.Add(label, "", name == a.look.name, func(session.Host) tea.Cmd {
			scheme, err := load()
			if err != nil {
				return a.Fail("Theme not loaded", err)
			}
			a.look.name = name
			a.look.use(scheme)
			return nil
		})
	}
	if a.opts.UserTheme != nil {
		add("your file", "", a.opts.UserTheme)
	}
	for _, name := range theme.Names() {
		add(name, name, func() (theme.Scheme, error) { return theme.Builtin(name) })
	}
	return a.Open(p)
}
