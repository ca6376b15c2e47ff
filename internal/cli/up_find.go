package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"inflight/internal/config"
	"inflight/internal/local"
	"inflight/internal/secret"
	"inflight/internal/text"
	"inflight/model/wire"
)

// namesDirectory tells a directory of "up" from the name of a context in the file.
func namesDirectory(context string) bool {
	return context == "." || context == ".." || strings.HasPrefix(context, "/") || strings.HasPrefix(context, "./") || strings.HasPrefix(context, "../")
}

// namesHub reports whether s says anything about where to connect, or as whom.
func (s settings) namesHub() bool {
	return s.URL != "" || s.Namespace != "" || s.Name != "" || s.KeyFile != "" || s.Socket != "" || s.Operator != ""
}

// findUp returns the settings of a directory's fleet, if that is what the user means: by naming the
// directory as the context, or by naming nothing in or under a directory where "up" runs.
func (f *hubFlags) findUp(file config.Dashboard, context string) (s settings, found bool, err error) {
	flagged := settings{Context: f.given}.namesHub()
	if _, listed := file.Contexts[context]; namesDirectory(context) && !listed {
		if flagged {
			return s, true, fmt.Errorf("the context %s is the fleet of 'inflight up' there, and flags that name another hub cannot go with it", pasteable(context))
		}
		s, _, err = upSettings(context)
		return s, true, err
	}
	if context != "" || flagged || environmentSettings().namesHub() || f.namedFile() != "" && len(file.Contexts) > 0 {
		return s, false, nil
	}
	s, hasHistory, err := upSettings(".")
	if err == nil && s.URL == "" && !hasHistory && len(file.Contexts) == 0 { // with a context, only "up" in this very directory beats it
		s, found = upAbove(s.upDir)
		return s, found, nil
	}
	switch {
	case s.upDir == "": // no home or no working directory, so no fleet either
		return s, false, nil
	case err != nil:
		return s, true, err
	case s.URL == "":
		return s, hasHistory && len(file.Contexts) == 0, nil
	case len(file.Contexts) > 0:
		fmt.Fprintln(os.Stderr, text.Line("using the fleet of 'inflight up' in this directory; for another, give --context: "+strings.Join(file.ContextNames(), ", ")))
	}
	return s, true, nil
}

// upAbove looks, as git does, for the nearest directory above dir in which "up" runs or has run.
func upAbove(dir string) (s settings, found bool) {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		s, hasHistory, err := upSettings(parent)
		if err == nil && (s.URL != "" || hasHistory) {
			fmt.Fprintln(os.Stderr, text.Line("using the fleet of 'inflight up' in "+parent))
			return s, true
		}
	}
	return s, false
}

// upSettings have no URL unless the directory's fleet is running.
func upSettings(path string) (s settings, hasHistory bool, err error) {
	dir, err := local.DirectoryAt(path)
	if err != nil {
		return s, false, fmt.Errorf("cannot find the fleet of 'inflight up' in %s: %w", pasteable(path), err)
	}
	address, running, err := dir.Running()
	if running {
		s = settingsAt(address)
	}
	s.contextName, s.upDir = "up:"+filepath.Base(dir.Path), dir.Path
	return s, dir.HasHistory(), err
}

func settingsAt(address local.Address) settings {
	return settings{
		Context: config.Context{URL: address.URL, Namespace: address.Namespace, Name: local.Observer, Socket: address.Socket},
		key:     secret.Key(address.ObserverKey),
	}
}

// upHasQuit reports whether s names a directory in which no fleet runs.
func (s settings) upHasQuit() bool { return s.upDir != "" && s.URL == "" }

func errUpHasQuit(dir string) error {
	return fmt.Errorf("'inflight up' is not running in %s; start it, or see what it did with 'inflight history'", text.Line(dir))
}

// startPastFleet runs a hub on a copy of the history of a directory whose fleet has quit.
func startPastFleet(ctx context.Context, path string) (*local.Fleet, error) {
	dir, err := local.DirectoryAt(path)
	if err != nil {
		return nil, err
	}
	if !dir.HasHistory() {
		return nil, fmt.Errorf("'inflight up' has kept no history for %s", text.Line(path))
	}
	// Work that a killed fleet left will never go on. The copy shows what was running as disconnected,
	// and what was queued as the next "up" will: cancelled, not failed for want of its worker.
	plan := local.Plan{Namespace: upNamespace, Hub: upHub(), EndsAllWork: true}
	plan.Hub.History.Path, plan.Hub.ReattachSecs = dir.History, 0
	for n := range maxUpWorkers {
		plan.Hub.Agents = append(plan.Hub.Agents, config.Identity{Key: secret.NewKey(), Namespace: upNamespace, Name: upWorker(n), Type: wire.Worker})
	}
	fleet, err := local.StartOnCopy(ctx, plan)
	if err != nil {
		return nil, err
	}
	if err := fleet.Connected(ctx); err != nil {
		fleet.Close()
		return nil, err
	}
	return fleet, nil
}
