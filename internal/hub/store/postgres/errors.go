package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"inflight/internal/secret"
	"inflight/internal/text"
)

// SetupError is a fault in how the hub or the database is set up, which waiting will not mend.
type SetupError struct{ Cause, Fix string }

func (e *SetupError) Error() string { return e.Cause + "; " + e.Fix }

var (
	errReadOnly = &SetupError{"PostgreSQL is read-only, as a replica is",
		"name the primary in [history] url, or list every server there with ?target_session_attrs=read-write"}
	errNotOurs = &SetupError{"the database has a schema called inflight that is damaged, or another program's",
		"use another database, or restore this one"}
)

const urlForm = "write postgres://USER:PASSWORD@HOST:5432/DATABASE, with any of @ : / ? # % in the password percent-encoded"

// parse never quotes the URL: in one that is malformed, there is no telling which part is the password.
func parse(address secret.Key) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(string(address), "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, &SetupError{"[history] url does not begin with postgres://", urlForm}
	}
	// With a bare / ? or # in a password, its start would be read as the host, and shown as that.
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && strings.Contains(rest[end:], "@") {
		return nil, &SetupError{"[history] url has an @ after its host", urlForm}
	}
	config, err := pgxpool.ParseConfig(string(address))
	if err == nil {
		return config, nil
	}
	cause := errors.Unwrap(err)
	if _, malformed := errors.AsType[*url.Error](err); malformed || cause == nil || strings.Contains(err.Error(), "failed to parse as URL") {
		return nil, &SetupError{"[history] url is not a valid URL", urlForm}
	}
	return nil, &SetupError{"[history] url cannot be used: " + text.Line(cause.Error()), "correct that setting, in the URL or the PG* variables"}
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// isOutage reports whether the server was not reached, or is stopping or starting. A pooler that has
// lost its server answers with class 08.
func isOutage(err error) bool {
	code := codeOf(err)
	return code == "" || strings.HasPrefix(code, "57P") || strings.HasPrefix(code, "08")
}

// explain names the cause of a failure, and its fix.
func (d *Database) explain(err error) error {
	_, held := errors.AsType[*HeldError](err)
	_, setup := errors.AsType[*SetupError](err)
	if err == nil || held || setup || errors.Is(err, context.Canceled) {
		return err
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return d.explainRefusal(failure)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	const check = "check that it runs, and the host and port in [history] url"
	switch {
	case untrusted:
		return &SetupError{"PostgreSQL's certificate is not trusted for that host name", "set sslrootcert in [history] url to its authority's file, and use a name that it is for"}
	case strings.Contains(err.Error(), "server refused TLS") && !errors.Is(err, syscall.ECONNREFUSED) && len(d.config.Fallbacks) == 0:
		return &SetupError{"PostgreSQL does not offer TLS, which sslmode asks for", "turn ssl on in its settings, or lower sslmode in [history] url"}
	case errors.Is(err, pgconn.ErrReadOnlyConnection): // not a fault of set-up: a replica may be about to be promoted
		return errors.New("no PostgreSQL server in [history] url takes writes; start the primary, promote a replica, or add the primary to the list")
	case unresolved:
		return errors.New("PostgreSQL's host name cannot be resolved; check it in [history] url")
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOENT):
		return errors.New("PostgreSQL refuses connections; " + check)
	case errors.Is(err, context.DeadlineExceeded), pgconn.Timeout(err):
		return errors.New("PostgreSQL does not answer; " + check)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return errors.New("the connection to PostgreSQL dropped; " + check)
	}
	if connecting, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = connecting.Unwrap()
	}
	return fmt.Errorf("PostgreSQL cannot be used: %s", text.Line(err.Error()))
}

// explainRefusal goes by the codes in the appendix "PostgreSQL Error Codes" of its manual.
func (d *Database) explainRefusal(failure *pgconn.PgError) error {
	says := "PostgreSQL says: " + text.Line(failure.Message)
	user, database := d.config.User, d.config.Database
	switch failure.Code {
	case "28P01":
		return &SetupError{fmt.Sprintf("PostgreSQL refused the password of user %q", user), "check the user, and the password in [history] url, PGPASSWORD or ~/.pgpass"}
	case "28000":
		return &SetupError{says, "check the user in [history] url, and that pg_hba.conf lets it in from this host"}
	case "3D000":
		return &SetupError{says, fmt.Sprintf("create it with: CREATE DATABASE %q OWNER %q", database, user)}
	case "42501":
		return &SetupError{says, fmt.Sprintf("connect as the owner of the schema inflight or, if there is none yet: GRANT CONNECT, CREATE ON DATABASE %q TO %q", database, user)}
	case "42704", "22023": // a parameter that pgx does not know is passed on to the server
		return &SetupError{says, "correct that parameter in [history] url, or in PGOPTIONS"}
	case "25006":
		d.pool.Reset()
		return errReadOnly
	case "0A000", "58P01":
		return &SetupError{says, "inflight needs PostgreSQL 13 or later, with the extension pg_trgm from its contrib package"}
	case "42P01", "42703":
		return errNotOurs
	case "42P05", "26000":
		return &SetupError{says, "behind PgBouncer before 1.21, add default_query_exec_mode=exec to [history] url"}
	case "53100":
		return errors.New("PostgreSQL's disk is full; free some space, or lower [history] max_megabytes")
	}
	return errors.New(says)
}
