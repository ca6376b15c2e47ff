// Package hubclient is the one client of a hub, under observers, workers and primaries alike.
//
// A [Session] hands over the hub's frames and the replies to [Send] one at a time, in the order
// they arrived. Frames go out in the order they were queued. A full queue makes senders wait,
// never drops; a write, a dial or a call that takes too long fails. A [Link] keeps a session
// open for ever, discovering afresh on each.
package hubclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"inflight/internal/secret"
)

// Endpoint says where a hub is and how to get in.
type Endpoint struct {
	URL           string
	Key           secret.Key
	CAFile        string // trusted in place of the system's roots
	AllowInsecure bool   // cleartext off loopback
}

// HubURL returns the WebSocket URL that raw means: it may lack the scheme or /cp, or say http.
func HubURL(raw string) (string, error) {
	raw = strings.TrimSpace(raw)
	if !strings.Contains(raw, "://") {
		raw = "ws://" + raw
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Hostname() == "":
		return "", errors.New("the hub's URL has no valid host and port; it should look like ws://127.0.0.1:9800/cp")
	case u.User != nil:
		return "", errors.New("the hub's URL holds a user or a password; remove it, the key is given apart")
	}
	switch u.Scheme {
	case "ws", "http":
		u.Scheme = "ws"
	case "wss", "https":
		u.Scheme = "wss"
	default:
		return "", fmt.Errorf("the hub's URL starts with %s://; use ws:// or wss://", u.Scheme)
	}
	if u.Path = strings.TrimRight(u.Path, "/"); u.Path == "" {
		u.Path = "/cp"
	}
	return u.String(), nil
}

// IsLoopback reports whether host is "localhost" or a loopback address.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Check reports, without using the network, a setting that can never work.
func (e Endpoint) Check() error {
	_, _, err := e.resolve()
	return err
}

func (e Endpoint) resolve() (address string, trust *tls.Config, err error) {
	if address, err = HubURL(e.URL); err != nil {
		return "", nil, &Problem{Kind: BadSetting, Cause: err.Error()}
	}
	if u, _ := url.Parse(address); u.Scheme == "ws" && !IsLoopback(u.Hostname()) && !e.AllowInsecure {
		return "", nil, &Problem{Kind: BadSetting,
			Cause: "the key would travel to " + u.Host + " in cleartext",
			Fix:   "use wss://, or set allow_insecure_transport on a network that you trust"}
	}
	if strings.ContainsFunc(string(e.Key), func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return "", nil, &Problem{Kind: BadSetting, Cause: "the key holds a line break or another control character", Fix: "copy it again, as one line"}
	}
	if e.CAFile == "" {
		return address, nil, nil
	}
	pem, err := os.ReadFile(e.CAFile)
	if err != nil {
		return "", nil, &Problem{Kind: BadSetting, Cause: "cannot read the CA file: " + err.Error(), Fix: "correct ca_file"}
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
		return "", nil, &Problem{Kind: BadSetting, Cause: e.CAFile + " holds no PEM certificate", Fix: "point ca_file at the certificate that signed the hub's"}
	}
	return address, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}
