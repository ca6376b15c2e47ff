// Package pgtest runs a real PostgreSQL for a test, on loopback. The tests that use it are behind
// the build tag postgres.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"inflight/internal/secret"
	"inflight/internal/testkit"
)

// BinEnv names the directory that has initdb and postgres, where they are not on the PATH or in Debian's place.
const BinEnv = "INFLIGHT_POSTGRES_BIN"

// Password is that of every user.
const Password = "pgtest-s3cret"

// nobody runs the server for root, which PostgreSQL refuses.
const nobody = 65534

// Server is a cluster of its own, in a temporary directory.
type Server struct {
	Address string
	bin     string
	dir     string
	process *exec.Cmd
	names   atomic.Int64
}

// Launch creates a cluster and starts it. The caller must call [Server.Remove].
func Launch() (s *Server, err error) {
	s = &Server{bin: os.Getenv(BinEnv)}
	if initdb, err := exec.LookPath("initdb"); s.bin == "" && err == nil {
		s.bin = filepath.Dir(initdb)
	} else if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); s.bin == "" && len(debian) > 0 {
		s.bin = debian[len(debian)-1]
	} else if s.bin == "" {
		return nil, errors.New("PostgreSQL is not installed; install it, or set " + BinEnv)
	}
	if s.dir, err = os.MkdirTemp("", "pgtest"); err != nil {
		return nil, err
	}
	if err := errors.Join(s.create(), s.Start()); err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

// New is [Launch] for one test.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Launch()
	testkit.Must(t, err)
	t.Cleanup(s.Remove)
	return s
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.bin, program), args...)
	command.Dir, command.SysProcAttr = s.dir, childAttributes()
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return command
}

func (s *Server) create() error {
	if os.Geteuid() == 0 {
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	initdb := s.command("initdb", "-D", "data", "-U", "postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.Address = free.Addr().String()
	return free.Close()
}

// Start starts a server that is stopped, and waits until it takes connections.
func (s *Server) Start() error {
	_, port, _ := net.SplitHostPort(s.Address)
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	s.process = s.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "")
	s.process.Stderr = log
	if err := s.process.Start(); err != nil {
		return err
	}
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for began := time.Now(); time.Since(began) < testkit.Watchdog; <-ticker.C {
		if err = s.Exec("postgres", "SELECT"); err == nil {
			return nil
		}
	}
	said, _ := os.ReadFile(log.Name())
	return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, said)
}

// Crash stops the server with no checkpoint, as a power cut would.
func (s *Server) Crash() {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // it may have died already
		_ = s.process.Wait()
		s.process = nil
	}
}

// Remove stops the server and deletes its files.
func (s *Server) Remove() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}

// RestartAsReplica starts the server again in recovery, where it is read-only.
func (s *Server) RestartAsReplica() error {
	s.Crash()
	return errors.Join(os.WriteFile(filepath.Join(s.dir, "data", "standby.signal"), nil, 0o644), s.Start())
}

// URL returns the URL of a database at an address, which may be a relay's.
func URL(address, user, database string) secret.Key {
	return secret.Key(fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", user, Password, address, database))
}

// Connect connects to a database as the superuser.
func (s *Server) Connect(database string) (*pgx.Conn, error) {
	return pgx.Connect(context.Background(), string(URL(s.Address, "postgres", database)))
}

// Exec runs statements in a database as the superuser, each in a transaction of its own.
func (s *Server) Exec(database string, statements ...string) error {
	conn, err := s.Connect(database)
	if err != nil {
		return err
	}
	defer conn.Close(context.Background())
	for _, statement := range statements {
		if _, err := conn.Exec(context.Background(), statement); err != nil {
			return err
		}
	}
	return nil
}

// Count returns how many rows follow a FROM.
func (s *Server) Count(t testkit.T, database, from string) (n int) {
	t.Helper()
	conn, err := s.Connect(database)
	testkit.Must(t, err)
	defer conn.Close(context.Background())
	testkit.Must(t, conn.QueryRow(context.Background(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

// Create makes an empty database, and an ordinary user who owns it. Both have the name that it returns.
func (s *Server) Create(t testkit.T) string {
	t.Helper()
	name := "fleet" + strconv.FormatInt(s.names.Add(1), 10)
	testkit.Must(t, s.Exec("postgres", "CREATE USER "+name+" PASSWORD '"+Password+"'", "CREATE DATABASE "+name+" OWNER "+name))
	return name
}
