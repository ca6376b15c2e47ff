package starter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/statedir"
	"inflight/model/wire"
)

// The files that an on-call person has besides [DashboardFile] and [KeyFile].
const (
	operatorKeyFile = "operator.key"
	caFile          = "ca.pem"
)

// A name here also names a file and a socket.
var fileSafeName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,39}$`)

// addition is what a new member of a fleet needs.
type addition struct {
	identities []config.Identity
	dir        string
	files      []file
}

// AddWorker writes NAME.toml in a fleet's directory, and adds its identity to the hub's file. The
// new file is a copy of like but for its name, key and socket, so it is granted no more than that worker.
func AddWorker(dir string, name wire.AgentName, like string) (path string, err error) {
	fileName := string(name) + ".toml"
	return filepath.Join(dir, fileName), add(dir, name, func(hub config.Hub) (addition, error) {
		like := filepath.Join(dir, like)
		model, _, err := config.LoadRuntime(like)
		if err != nil {
			return addition{}, err
		}
		if model.ControlPlane.Type != wire.Worker {
			return addition{}, fmt.Errorf("%s is not a worker's file", like)
		}
		identity := config.Identity{Key: secret.NewKey(), Namespace: model.ControlPlane.Namespace, Name: name, Type: wire.Worker}
		for _, other := range hub.Agents {
			if other.Namespace == identity.Namespace && other.Name == model.ControlPlane.Name {
				identity.MaxDelegatedSessionsCap = other.MaxDelegatedSessionsCap
			}
		}
		content, err := copyWith(like, map[string]string{
			"control_plane.name": string(name), "control_plane.auth_key": string(identity.Key), "socket.path": socketPath(dir, string(name)),
		})
		content = strings.Replace(content, "run -c "+filepath.Base(like), "run -c "+fileName, 1) // in the opening comment
		return addition{[]config.Identity{identity}, dir, []file{{fileName, content}}}, err
	})
}

// AddOnCall writes a folder NAME in a fleet's directory, with all that a person needs to watch and
// act from any machine, and adds their operator and observer to the hub's file. An empty url means
// the one that the fleet's own dashboard uses.
func AddOnCall(dir string, name wire.AgentName, url string) (dashboardPath string, err error) {
	folder := filepath.Join(dir, string(name))
	return filepath.Join(folder, DashboardFile), add(dir, name, func(config.Hub) (addition, error) {
		dashboard, _, err := config.LoadDashboard(filepath.Join(dir, DashboardFile))
		if err != nil {
			return addition{}, err
		}
		_, context, err := dashboard.Context("")
		if err != nil || context.Namespace == "" {
			return addition{}, fmt.Errorf("%s has no current context with a namespace to copy", dashboard.File)
		}
		v, err := newValues(Options{
			Namespace: context.Namespace, Name: name + "-dashboard",
			URL: cmp.Or(url, context.URL), CAFile: context.CAFile, AllowInsecure: context.AllowInsecureTransport,
		})
		if err != nil {
			return addition{}, err
		}
		if err := v.checkEndpoint(); err != nil {
			return addition{}, err
		}
		v.Operator, v.PrimaryKey = name, secret.NewKey()
		files, err := v.onCallFiles()
		return addition{[]config.Identity{
			{Key: v.PrimaryKey, Namespace: v.Namespace, Name: name, Type: wire.Primary, Operator: true},
			{Key: v.ObserverKey, Namespace: v.Namespace, Name: v.Name, Type: wire.Observer},
		}, folder, files}, err
	})
}

// onCallFiles names nothing outside the person's folder, so that it can be moved.
func (v values) onCallFiles() ([]file, error) {
	extra := []file{{operatorKeyFile, string(v.PrimaryKey) + "\n"}}
	if v.CAFile != "" {
		certificate, err := os.ReadFile(v.CAFile)
		if err != nil {
			return nil, err
		}
		v.CAFile, extra = caFile, append(extra, file{caFile, string(certificate)})
	}
	files, err := v.files(DashboardFile)
	return append(files, extra...), err
}

// add writes a member's files and its entries in the hub's file, or leaves all as it was.
func add(dir string, name wire.AgentName, prepare func(config.Hub) (addition, error)) error {
	if !fileSafeName.MatchString(string(name)) {
		return fmt.Errorf("a name is up to 40 letters, digits, dots, dashes and underscores, and starts with a letter or a digit; not %.64q", name)
	}
	hubPath := filepath.Join(dir, HubFile)
	if _, err := os.Stat(hubPath); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no %s in %s; name the directory that 'inflight init' wrote", HubFile, dir)
	}
	unlock, err := statedir.Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	hub, _, err := config.LoadHub(hubPath)
	if err != nil {
		return err
	}
	member, err := prepare(hub)
	if err != nil {
		return err
	}
	entries, err := entriesFor(member.identities, hub)
	if err != nil {
		return err
	}
	return writeAllThen(member.dir, member.files, func() error { return appendToHub(hubPath, entries) })
}

func entriesFor(identities []config.Identity, hub config.Hub) (entries string, err error) {
	for _, identity := range identities {
		for _, other := range hub.Agents {
			if other.Namespace == identity.Namespace && other.Name == identity.Name {
				return "", fmt.Errorf("%s already has %s; choose another name", HubFile, other.Namespace.Agent(other.Name))
			}
		}
		entry, err := render("identity.toml", identity)
		if err != nil {
			return "", err
		}
		entries += "\n" + entry
	}
	return entries, nil
}

// appendToHub keeps the file's owner, mode and comments. If the hub could not read the result, as
// when the file lists its agents inline, it takes the entries back before a running hub would look.
func appendToHub(path, entries string) error {
	hub, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer hub.Close()
	before, err := hub.Stat()
	if err != nil {
		return err
	}
	_, err = hub.WriteString(entries)
	if err = cmp.Or(err, hub.Sync()); err == nil {
		_, _, err = config.LoadHub(path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("[[agents]] cannot be added to the end of the hub's file: %w", err), hub.Truncate(before.Size()))
	}
	return nil
}
