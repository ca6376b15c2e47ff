// Package starter writes the files that a new user starts from, and those of each later member of the fleet.
// It writes all of a set or none of it, readable by the user alone, and never replaces a file.
package starter

import (
	"cmp"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// The files of a set.
const (
	HubFile       = "hub.toml"
	PrimaryFile   = "primary.toml"
	WorkerFile    = "worker.toml"
	DashboardFile = "dashboard.toml"
	KeyFile       = "observer.key"
)

// portableSocketBytes is the longest path of a socket that macOS takes; Linux takes a little more.
const portableSocketBytes = 103

//go:embed templates
var templateFiles embed.FS

// Options say what to write. Each kind of set uses the fields that it needs.
type Options struct {
	Dir       string // absolute
	Namespace wire.Namespace
	Name      wire.AgentName // the dashboard's

	Listen string   // for [Fleet]
	Agent  []string // for [Fleet]: a command and its arguments

	URL           string // for [Observer], like the next two
	CAFile        string
	AllowInsecure bool
}

// values fill the templates.
type values struct {
	Options
	Version                            int
	PrimaryKey, WorkerKey, ObserverKey secret.Key
	PrimarySocket, WorkerSocket        string
	WorkingDir                         string
	Operator                           wire.AgentName // the primary that a dashboard connects as, if it has no socket
}

// ObserverIdentity is the dashboard's entry in the hub's file.
func (v values) ObserverIdentity() config.Identity {
	return config.Identity{Key: v.ObserverKey, Namespace: v.Namespace, Name: v.Name, Type: wire.Observer}
}

func newValues(options Options) (values, error) {
	v := values{Options: options, Version: config.DashboardVersion, ObserverKey: secret.NewKey()}
	return v, cmp.Or(config.CheckName("namespace", v.Namespace), config.CheckName("dashboard", v.Name))
}

// Fleet writes a hub, an operator primary, a worker and a dashboard context that belong together.
func Fleet(options Options) error {
	v, err := newValues(options)
	if err != nil {
		return err
	}
	if host, port, err := net.SplitHostPort(v.Listen); err != nil || !hubclient.IsLoopback(host) || !usablePort(port) {
		return errors.New("the address to listen on must be a loopback host and a port, such as 127.0.0.1:9800; " + HubFile + " says how to serve other machines")
	}
	if v.Name == "primary" || v.Name == "worker" {
		return fmt.Errorf("the name %s is a runtime's; give the dashboard another", v.Name)
	}
	v.URL, v.PrimaryKey, v.WorkerKey = "ws://"+v.Listen+"/cp", secret.NewKey(), secret.NewKey()
	v.WorkingDir = filepath.Join(v.Dir, "work")
	v.PrimarySocket, v.WorkerSocket = socketPath(v.Dir, "primary"), socketPath(v.Dir, "worker")
	files, err := v.files(HubFile, PrimaryFile, WorkerFile, DashboardFile)
	if err != nil {
		return err
	}
	return writeAllThen(v.Dir, files, func() error { return os.MkdirAll(v.WorkingDir, 0o700) })
}

// socketPath returns a runtime's socket as its file names it: beside the file, if the path is short enough.
func socketPath(dir, name string) string {
	beside := "run/" + name + ".sock"
	if whole, err := filepath.Abs(filepath.Join(dir, beside)); err == nil && len(whole) <= portableSocketBytes {
		return beside
	}
	return "~/.openab/run/" + strings.ToLower(rand.Text()[:6]) + "-" + name + ".sock"
}

func usablePort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0
}

// Observer writes a dashboard context for a hub that exists, and returns the entry to add to that hub's file.
func Observer(options Options) (entry string, err error) {
	v, err := newValues(options)
	if err != nil {
		return "", err
	}
	if err := v.checkEndpoint(); err != nil {
		return "", err
	}
	files, err := v.files(DashboardFile)
	if err == nil {
		entry, err = render("identity.toml", v.ObserverIdentity())
	}
	if err != nil {
		return "", err
	}
	return entry, writeAllThen(v.Dir, files, func() error { return nil })
}

// checkEndpoint also completes the URL.
func (v *values) checkEndpoint() (err error) {
	if err := (hubclient.Endpoint{URL: v.URL, CAFile: v.CAFile, AllowInsecure: v.AllowInsecure}).Check(); err != nil {
		return err
	}
	v.URL, err = hubclient.HubURL(v.URL)
	return err
}

// files renders the named templates, and adds the key file that a context needs.
func (v values) files(names ...string) ([]file, error) {
	var files []file
	for _, name := range names {
		content, err := render(name, v)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, content})
	}
	return append(files, file{KeyFile, string(v.ObserverKey) + "\n"}), nil
}

func render(name string, data any) (string, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		"quote": func(value any) string { return quote(fmt.Sprint(value)) },
		"key":   func(key secret.Key) string { return quote(string(key)) },
	}).ParseFS(templateFiles, "templates/*")
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = templates.ExecuteTemplate(&out, name, data)
	return out.String(), err
}

// quote returns a TOML string, in which nothing will be taken for a variable.
func quote(s string) string {
	encoded, _ := wire.Marshal(s) // a string always encodes
	return strings.NewReplacer("${", `\u0024{`, "\x7f", `\u007f`).Replace(string(encoded))
}
