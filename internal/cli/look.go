package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/theme"
	"inflight/ui"
)

// lookFlags say how the dashboard looks and behaves, whatever it shows.
type lookFlags struct {
	theme                      string
	ascii, mouse, bell, notify bool
	changed                    func(flag string) bool // nil when there are no flags
}

func addLookFlags(c *cobra.Command) *lookFlags {
	flags := c.Flags()
	f := &lookFlags{changed: flags.Changed}
	flags.StringVar(&f.theme, "theme", "", "a theme's `name` ("+strings.Join(theme.Names(), ", ")+") or a theme file")
	flags.BoolVar(&f.ascii, "ascii", false, "draw with ASCII only")
	flags.BoolVar(&f.mouse, "mouse", false, "use the mouse")
	flags.BoolVar(&f.bell, "bell", false, "ring when something first needs attention")
	flags.BoolVar(&f.notify, "notify", false, "send a desktop notification then, through the terminal")
	_ = c.RegisterFlagCompletionFunc("theme", cobra.FixedCompletions(theme.Names(), cobra.ShellCompDirectiveDefault))
	return f
}

func (f *lookFlags) options(file config.Dashboard) (ui.Options, error) {
	choose := func(flag string, given, saved bool) bool {
		if f.changed != nil && f.changed(flag) {
			return given
		}
		return saved
	}
	options := ui.Options{
		ASCII: choose("ascii", f.ascii, file.ASCII), Mouse: choose("mouse", f.mouse, file.Mouse), Bell: choose("bell", f.bell, file.Bell),
		Notify: choose("notify", f.notify, file.Notify),
		Theme:  cmp.Or(f.theme, file.Theme), Keys: map[string][]string{},
	}
	for action, keys := range file.Keys {
		options.Keys[action] = keys
	}
	if err := checkKeys(file, options.Keys); err != nil {
		return options, err
	}
	err := chooseTheme(&options)
	if errors.Is(err, errNoSuchTheme) && f.theme == "" {
		err = file.ProblemAt(err, "theme")
	}
	return options, err
}

// checkKeys blames a bad remapping on its own line, or on the table if it takes several lines to go wrong.
func checkKeys(file config.Dashboard, keys map[string][]string) error {
	err := ui.Options{Keys: keys}.Check()
	if err == nil {
		return nil
	}
	for _, action := range slices.Sorted(maps.Keys(keys)) {
		if alone := (ui.Options{Keys: map[string][]string{action: keys[action]}}).Check(); alone != nil && alone.Error() == err.Error() {
			return file.ProblemAt(err, "keys", action)
		}
	}
	return file.ProblemAt(err, "keys")
}

var errNoSuchTheme = errors.New("unknown theme")

// chooseTheme makes options.Theme a built-in's name, or moves it to options.UserTheme if it names a file.
func chooseTheme(options *ui.Options) error {
	name := options.Theme
	unknown := fmt.Errorf("%w %q: use one of %s, or the path of a theme file that exists", errNoSuchTheme, name, strings.Join(theme.Names(), ", "))
	if _, err := theme.Builtin(name); err == nil {
		return nil
	}
	if !strings.ContainsAny(name, "."+string(filepath.Separator)) {
		return unknown
	}
	memo := config.NewMemo(config.ExpandHome(name), loadTheme)
	options.Theme, options.UserTheme = "", func() (theme.Scheme, error) {
		scheme, _, err := memo.Get()
		return scheme, err
	}
	_, err := options.UserTheme()
	if errors.Is(err, fs.ErrNotExist) {
		return unknown
	}
	return err
}

func loadTheme(path string) (theme.Scheme, config.Warnings, error) {
	source, err := config.ReadText(path)
	if err != nil {
		return theme.Scheme{}, nil, err
	}
	scheme, err := theme.Parse([]byte(source))
	if err != nil {
		err = &config.Problem{File: path, Cause: err.Error()}
	}
	return scheme, nil, err
}
