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
	"regexp"
	"strings"

	"inflight/internal/secret"
)

// Endpoint says where a hub is and how to get in.
type Endpoint struct {
	URL           string // one, or several with commas between them
	Key           secret.Key
	CAFile        string // trusted in place of the system's roots
	AllowInsecure bool   // cleartext off loopback
}

const maxAddresses = 16

// HubURL returns the WebSocket URL that raw means: it may lack the scheme or /cp, or say http.
// A list of them, with commas between, is returned as such a list.
func HubURL(raw string) (string, error) {
	addresses, err := hubURLs(raw)
	return strings.Join(addresses, ","), err
}

func hubURLs(list string) (addresses []string, err error) {
	if addresses = splitURLs(list); len(addresses) > maxAddresses {
		return nil, fmt.Errorf("there are %d hub URLs, and the limit is %d", len(addresses), maxAddresses)
	}
	for i, raw := range addresses {
		if addresses[i], err = oneURL(raw); err != nil && len(addresses) > 1 {
			return nil, fmt.Errorf("URL %d of %d: %w", i+1, len(addresses), err)
		} else if err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

var (
	hasPath   = regexp.MustCompile(`^\s*(\w+://)?[^/?]+(/[^/]|/?\?)`)
	startsURL = regexp.MustCompile(`^\s*(\w+://|[^/?]+:\d+\s*(/|$))`)
)

// splitURLs splits at commas. A comma is also legal in a path or a query, so there it ends the URL
// only when a scheme, or a host with its port, follows.
func splitURLs(list string) (urls []string) {
	for part := range strings.SplitSeq(list, ",") {
		if last := len(urls) - 1; last >= 0 && hasPath.MatchString(urls[last]) && !startsURL.MatchString(part) && strings.TrimSpace(part) != "" {
			urls[last] += "," + part
		} else {
			urls = append(urls, part)
		}
	}
	return urls
}

// Cleartext returns the first host in a list of hub URLs that would be sent the key unencrypted, or "".
func Cleartext(list string) (host string) {
	addresses, _ := hubURLs(list) // nothing is sent to a list that has a bad one
	for _, address := range addresses {
		if u, _ := url.Parse(address); u.Scheme == "ws" && !IsLoopback(u.Hostname()) {
			return u.Host
		}
	}
	return ""
}

func oneURL(raw string) (string, error) {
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

func (e Endpoint) resolve() (addresses []string, trust *tls.Config, err error) {
	if addresses, err = hubURLs(e.URL); err != nil {
		return nil, nil, &Problem{Kind: BadSetting, Cause: err.Error()}
	}
	if host := Cleartext(e.URL); host != "" && !e.AllowInsecure {
		return nil, nil, &Problem{Kind: BadSetting,
			Cause: "the key would travel to " + host + " in cleartext",
			Fix:   "use wss://, or set allow_insecure_transport on a network that you trust"}
	}
	if strings.ContainsFunc(string(e.Key), func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, nil, &Problem{Kind: BadSetting, Cause: "the key holds a line break or another control character", Fix: "copy it again, as one line"}
	}
	if e.CAFile == "" {
		return addresses, nil, nil
	}
	pem, err := os.ReadFile(e.CAFile)
	if err != nil {
		return nil, nil, &Problem{Kind: BadSetting, Cause: "cannot read the CA file: " + err.Error(), Fix: "correct ca_file"}
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
		return nil, nil, &Problem{Kind: BadSetting, Cause: e.CAFile + " holds no PEM certificate", Fix: "point ca_file at the certificate that signed the hub's"}
	}
	return addresses, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}
