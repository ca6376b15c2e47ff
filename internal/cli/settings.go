package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// hubFlags say which hub to read and how to write to it. The dashboard, the reads and the acts share them.
type hubFlags struct {
	file    string
	context string
	given   config.Context
}

func (f *hubFlags) register(c *cobra.Command) {
	flags, given := c.Flags(), &f.given
	f.registerFile(c)
	flags.StringVar(&f.context, "context", "", "use the hub with this `name` in the file, or the fleet of \"up\" in a directory such as . (INFLIGHT_CONTEXT)")
	flags.StringVar(&given.URL, "url", "", "the hub's `URL`, such as ws://127.0.0.1:9800/cp; several, with commas, for standbys (INFLIGHT_URL)")
	flags.StringVar((*string)(&given.Namespace), "namespace", "", "the observer's `namespace` (INFLIGHT_NAMESPACE)")
	flags.StringVar((*string)(&given.Name), "name", "", "the observer's `name` (INFLIGHT_NAME)")
	flags.StringVar(&given.KeyFile, "key-file", "", "`file` with the observer's key (or the key itself in INFLIGHT_KEY)")
	flags.StringVar(&given.Socket, "socket", "", "write through the primary whose socket is at `path` (INFLIGHT_SOCKET)")
	flags.StringVar((*string)(&given.Operator), "operator", "", "write through a private primary with this `name` (INFLIGHT_OPERATOR)")
	flags.StringVar(&given.OperatorKeyFile, "operator-key-file", "", "`file` with that primary's key (or the key itself in INFLIGHT_OPERATOR_KEY)")
	flags.StringVar(&given.CAFile, "ca-file", "", "PEM `file` of the CA that signed the hub's certificate (INFLIGHT_CA_FILE)")
	flags.BoolVar(&given.AllowInsecureTransport, "allow-insecure-transport", false, "allow ws:// to a host that is not loopback")
	flags.BoolVar(&given.ReadOnly, "read-only", false, "write nothing, whatever the socket allows")
	c.MarkFlagsMutuallyExclusive("socket", "operator")
	_ = c.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		file, _, _ := f.load()
		return file.ContextNames(), cobra.ShellCompDirectiveNoFileComp
	})
}

func (f *hubFlags) registerFile(c *cobra.Command) {
	c.Flags().StringVar(&f.file, "config", "", "the dashboard's `file` (INFLIGHT_CONFIG; default ~/.config/inflight/config.toml)")
}

func (f *hubFlags) namedFile() string {
	return config.ExpandHome(cmp.Or(f.file, os.Getenv("INFLIGHT_CONFIG")))
}

// load reads the dashboard's file. Only one that was asked for by name has to exist.
func (f *hubFlags) load() (config.Dashboard, config.Warnings, error) {
	file, warnings, err := config.LoadDashboard(cmp.Or(f.namedFile(), config.DashboardPath()))
	if errors.Is(err, fs.ErrNotExist) && f.namedFile() == "" {
		return config.DefaultDashboard(), nil, nil
	}
	return file, warnings, err
}

// settings are one context with what the environment and the flags add to it.
type settings struct {
	config.Context
	contextName      string
	upDir            string     // set when the context is a directory of "up"
	key, operatorKey secret.Key // from the environment; a file that is named beats them
}

func environmentSettings() settings {
	return settings{
		Context: config.Context{
			URL: os.Getenv("INFLIGHT_URL"), CAFile: os.Getenv("INFLIGHT_CA_FILE"),
			Namespace: wire.Namespace(os.Getenv("INFLIGHT_NAMESPACE")), Name: wire.AgentName(os.Getenv("INFLIGHT_NAME")),
			Socket: os.Getenv("INFLIGHT_SOCKET"), Operator: wire.AgentName(os.Getenv("INFLIGHT_OPERATOR")),
		},
		key:         secret.Key(strings.TrimSpace(os.Getenv("INFLIGHT_KEY"))),
		operatorKey: secret.Key(strings.TrimSpace(os.Getenv("INFLIGHT_OPERATOR_KEY"))),
	}
}

// resolve applies the precedence: flags beat the environment, which beats a running "up", which
// beats the file's current context.
func (f *hubFlags) resolve(file config.Dashboard) (settings, error) {
	asked := cmp.Or(f.context, os.Getenv("INFLIGHT_CONTEXT"))
	if up, found, err := f.findUp(file, asked); found {
		up.ReadOnly = f.given.ReadOnly
		return up, err
	}
	name, context, err := file.Context(asked)
	return settings{Context: context, contextName: name}.under(environmentSettings()).under(settings{Context: f.given}), err
}

// under returns s with whatever top sets. Settings that stand in for each other are replaced together.
func (s settings) under(top settings) settings {
	s.URL, s.CAFile = cmp.Or(top.URL, s.URL), cmp.Or(config.ExpandHome(top.CAFile), s.CAFile)
	s.Namespace, s.Name = cmp.Or(top.Namespace, s.Namespace), cmp.Or(top.Name, s.Name)
	s.AllowInsecureTransport = s.AllowInsecureTransport || top.AllowInsecureTransport
	s.ReadOnly = s.ReadOnly || top.ReadOnly
	if top.key != "" || top.KeyFile != "" {
		s.key, s.KeyFile = top.key, config.ExpandHome(top.KeyFile)
	}
	if top.operatorKey != "" || top.OperatorKeyFile != "" {
		s.operatorKey, s.OperatorKeyFile = top.operatorKey, config.ExpandHome(top.OperatorKeyFile)
	}
	if top.Socket != "" || top.Operator != "" {
		s.Socket, s.Operator = config.ExpandHome(top.Socket), top.Operator
	}
	return s
}

// settings reads the file and resolves the context, for a command that needs no other.
func (f *hubFlags) settings() (settings, error) {
	file, _, err := f.load()
	if err != nil {
		return settings{}, err
	}
	return f.resolve(file)
}

// complete checks that the settings name an observer.
func (s settings) complete() error {
	if s.upHasQuit() {
		return errUpHasQuit(s.upDir)
	}
	var missing []string
	for _, need := range []struct{ value, flag string }{{s.URL, "--url"}, {string(s.Namespace), "--namespace"}, {string(s.Name), "--name"}} {
		if need.value == "" {
			missing = append(missing, need.flag)
		}
	}
	if missing != nil {
		return fmt.Errorf("no %s: give the hub's URL, and the namespace and name of an observer in its file; with no hub yet, try 'inflight demo', 'inflight up' or 'inflight init'",
			strings.Join(missing, ", no "))
	}
	return nil
}

func (s settings) observerEndpoint() (hubclient.Endpoint, error) {
	if err := s.complete(); err != nil {
		return hubclient.Endpoint{}, err
	}
	return s.endpoint(s.key, s.KeyFile, "no key for the observer: put it in INFLIGHT_KEY, or name its file with --key-file")
}

func (s settings) operatorEndpoint() (hubclient.Endpoint, error) {
	return s.endpoint(s.operatorKey, s.OperatorKeyFile, "no key for the operator: put it in INFLIGHT_OPERATOR_KEY, or name its file with --operator-key-file")
}

func (s settings) endpoint(key secret.Key, keyFile, noKey string) (endpoint hubclient.Endpoint, err error) {
	if keyFile != "" {
		if key, err = config.ReadKey(keyFile); err != nil {
			return endpoint, err
		}
	}
	if key == "" {
		return endpoint, errors.New(noKey)
	}
	endpoint = hubclient.Endpoint{Key: key, CAFile: s.CAFile, AllowInsecure: s.AllowInsecureTransport}
	if endpoint.URL, err = hubclient.HubURL(s.URL); err != nil {
		return endpoint, err
	}
	return endpoint, endpoint.Check()
}

// keys returns those of the settings' keys that can be read.
func (s settings) keys() (keys []secret.Key) {
	for _, read := range []func() (hubclient.Endpoint, error){s.observerEndpoint, s.operatorEndpoint} {
		if endpoint, err := read(); err == nil {
			keys = append(keys, endpoint.Key)
		}
	}
	return keys
}
