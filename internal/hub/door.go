package hub

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"inflight/internal/config"
)

const (
	httpTimeout    = 10 * time.Second
	maxHeaderBytes = 32 << 10
)

// door is a process's listeners. They stay open while what answers behind them changes, from a
// standby to a hub and back.
type door struct {
	main, scraped net.Listener // scraped is nil without metrics_listen
	certificate   atomic.Pointer[tls.Certificate]
	behind        atomic.Pointer[handlers]
	servers       []*http.Server
	serving       sync.WaitGroup
}

// handlers answer the requests that come through a door.
type handlers struct{ connect, ready, metrics http.HandlerFunc }

// openDoor binds the listeners. Connections wait in them until [door.serve].
func openDoor(cfg *config.Hub) (d *door, err error) {
	d = &door{}
	if err := d.loadCertificate(cfg); err != nil {
		return nil, err
	}
	if d.main, err = net.Listen("tcp", cfg.Listen); err != nil {
		return nil, fmt.Errorf("%w; stop what holds the address, or change `listen`", err)
	}
	if cfg.MetricsListen != "" {
		if d.scraped, err = net.Listen("tcp", cfg.MetricsListen); err != nil {
			d.close()
			return nil, fmt.Errorf("%w; stop what holds the address, or change `metrics_listen`", err)
		}
	}
	return d, nil
}

func (d *door) loadCertificate(cfg *config.Hub) error {
	if cfg.TLSCertFile == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(cfg.TLSCertFile, cfg.TLSKeyFile)
	if err != nil {
		return fmt.Errorf("tls_cert_file and tls_key_file must be a PEM certificate and its key: %w", err)
	}
	d.certificate.Store(&pair)
	return nil
}

// serve starts answering, once something is behind the door.
func (d *door) serve(log *slog.Logger) {
	main := d.main
	if d.certificate.Load() != nil {
		main = tls.NewListener(main, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return d.certificate.Load(), nil },
		})
	}
	d.serveOn(main, log, "GET /cp", func(w http.ResponseWriter, r *http.Request) { d.behind.Load().connect(w, r) })
	if d.scraped != nil {
		d.serveOn(d.scraped, log, "GET /metrics", func(w http.ResponseWriter, r *http.Request) { d.behind.Load().metrics(w, r) })
	}
}

func (d *door) serveOn(listener net.Listener, log *slog.Logger, pattern string, handler http.HandlerFunc) {
	mux := http.NewServeMux()
	mux.Handle(pattern, handler)
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) { d.behind.Load().ready(w, r) })
	server := &http.Server{
		Handler:        mux,
		ReadTimeout:    httpTimeout,
		WriteTimeout:   httpTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	d.servers = append(d.servers, server)
	d.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer accepting connections", "addr", listener.Addr().String(), "cause", err)
		}
	})
}

// close leaves alone the connections that have become WebSockets. Nothing could act on its errors.
func (d *door) close() {
	for _, server := range d.servers {
		_ = server.Close()
	}
	d.serving.Wait()
	_ = d.main.Close()
	if d.scraped != nil {
		_ = d.scraped.Close()
	}
}

// URL returns what a client dials, with the port that was bound.
func (d *door) URL() string {
	if d.certificate.Load() != nil {
		return "wss://" + d.Addr().String() + "/cp"
	}
	return "ws://" + d.Addr().String() + "/cp"
}

// Addr returns the address that was bound.
func (d *door) Addr() net.Addr { return d.main.Addr() }

// MetricsURL returns what Prometheus scrapes, or "" without metrics_listen.
func (d *door) MetricsURL() string {
	if d.scraped == nil {
		return ""
	}
	return "http://" + d.scraped.Addr().String() + "/metrics"
}
