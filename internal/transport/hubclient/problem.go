package hubclient

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/gorilla/websocket"

	"inflight/internal/text"
	"inflight/model/wire"
)

// ProblemKind is the stage at which a connection failed.
type ProblemKind string

// The kinds of [Problem].
const (
	BadSetting  ProblemKind = "setting"
	Unreachable ProblemKind = "unreachable"
	WrongKey    ProblemKind = "key"
	Mismatch    ProblemKind = "identity"
	Full        ProblemKind = "full"    // a connection cap
	Silent      ProblemKind = "silent"  // the connection is open and the hub does not answer
	Standby     ProblemKind = "standby" // another hub is active, or is about to be
	Closed      ProblemKind = "closed"
)

// Problem says why there is no session, and what to do. Its texts are safe to print.
type Problem struct {
	Kind  ProblemKind
	Cause string
	Fix   string
}

func (p *Problem) Error() string { return p.Cause + text.Prefixed(": ", p.Fix) }

// ProblemOf returns the Problem in err's chain, or makes one of err.
func ProblemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	closed, ok := errors.AsType[*websocket.CloseError](err)
	switch {
	case ok && closed.Code != websocket.CloseAbnormalClosure && closed.Text != "":
		return &Problem{Kind: Closed, Cause: "the hub closed the connection: " + remote(closed.Text)}
	case ok:
		return &Problem{Kind: Closed, Cause: "the connection to the hub dropped"}
	case errors.Is(err, websocket.ErrReadLimit):
		return &Problem{Kind: Closed, Cause: "the hub sent a frame over the size limit"}
	case isTimeout(err):
		return &Problem{Kind: Silent, Cause: "the hub does not answer", Fix: "check the hub's process and the network"}
	}
	return &Problem{Kind: Closed, Cause: "the connection to the hub failed: " + remote(err.Error())}
}

// combineProblems makes one problem of those of several addresses. Only the active hub checks a key
// or an identity, so such a refusal is returned alone.
func combineProblems(problems []*Problem) *Problem {
	all := *problems[0]
	for i, p := range problems {
		switch p.Kind {
		case WrongKey, Mismatch, Full:
			return p
		case Standby:
			all.Kind, all.Fix = p.Kind, p.Fix
		default:
		}
		if i > 0 {
			all.Cause += "; " + p.Cause
		}
	}
	return &all
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func remote(s string) string { return text.Line(wire.Clip(strings.TrimSpace(s), 300)) }

func dialProblem(address string, response *http.Response, err error) *Problem {
	if response != nil {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return refusalProblem(address, response, remote(string(body)))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Problem{Unreachable, "the hub's certificate is not trusted (" + remote(err.Error()) + ")", "give its CA in ca_file, and use a host name that the certificate lists"}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &Problem{Unreachable, address + " does not speak TLS", "use ws://, or give the hub a certificate"}
	}
	if isTimeout(err) {
		return &Problem{Silent, "no answer from " + address, "check the hub's process and the network"}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return &Problem{Unreachable, "cannot reach " + address + " (" + remote(err.Error()) + ")", "check the URL, and that the hub is running"}
}

func refusalProblem(address string, response *http.Response, body string) *Problem {
	status := response.StatusCode
	location, noLocation := response.Location()
	challenge, _, _ := strings.Cut(response.Header.Get("WWW-Authenticate"), " ")
	switch {
	case status/100 == 3 && noLocation == nil:
		location.User, location.RawQuery, location.Fragment = nil, "", "" // a login page's may hold a token
		return &Problem{Unreachable, fmt.Sprintf("%s redirects to %s (HTTP %d), and the key is never sent after a redirect", address, remote(location.String()), status),
			"use that address if it is the hub's; if it is a login page, have the proxy in front of the hub let this path through"}
	case status == http.StatusForbidden, status == http.StatusUnauthorized && challenge != "" && !strings.EqualFold(challenge, "Bearer"):
		return &Problem{Unreachable, fmt.Sprintf("a proxy or firewall in front of %s refused the connection (%s)", address, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, body))),
			"have it allow this host, WebSocket upgrades and the Authorization header"}
	case status == http.StatusServiceUnavailable && strings.Contains(body, "standby"):
		return &Problem{Standby, address + " is a standby" + text.Prefixed(": ", strings.TrimPrefix(strings.TrimPrefix(body, "standby"), ": ")),
			"a standby takes over when the active hub's lease ends; give every hub's URL"}
	case status == http.StatusUnauthorized:
		return &Problem{WrongKey, "the hub does not know this key", "use the key of this identity's [[agents]] block in the hub's file"}
	case status == http.StatusServiceUnavailable && strings.Contains(body, "max_connections_per_identity"):
		return &Problem{Full, "this identity has used up the hub's max_connections_per_identity", "close another connection that uses this key, or raise the cap"}
	case status == http.StatusBadRequest && strings.Contains(body, "HTTPS"):
		return &Problem{Unreachable, address + " expects TLS", "use wss://"}
	case status >= http.StatusInternalServerError:
		return &Problem{Unreachable, strings.TrimSpace(fmt.Sprintf("%s answered HTTP %d %s", address, status, body)), "check that the hub is running"}
	}
	return &Problem{Unreachable, fmt.Sprintf("%s is not a hub (HTTP %d)", address, status), "check the port, and that the path is /cp"}
}

func registerProblem(as wire.Register, refusal *wire.Error) *Problem {
	switch refusal.Code {
	case wire.CodeIdentityMismatch:
		return &Problem{Mismatch, fmt.Sprintf("the key does not belong to the %s %s", as.Type, remote(string(as.Namespace.Agent(as.Name)))),
			"use the namespace, name and type of the key's [[agents]] block in the hub's file"}
	case wire.CodeInvalidParams: // the type is the one part of our frame that a v1 hub may not know
		if as.Type == wire.Observer {
			return &Problem{Mismatch, "the hub predates observers, and refuses that type (" + remote(refusal.Message) + ")", "upgrade it, or run inflight hub in its place"}
		}
	case wire.CodeSaturated:
		if as.Type == wire.Observer {
			return &Problem{Full, "the namespace has used up the hub's max_observers_per_namespace", "close another dashboard, or raise the cap"}
		}
	}
	return &Problem{Kind: Closed, Cause: "the hub refused to register us: " + remote(refusal.Error())}
}
