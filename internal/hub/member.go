package hub

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"inflight/internal/config"
	"inflight/internal/hub/metrics"
	"inflight/internal/hub/store"
	"inflight/internal/hub/store/postgres"
	"inflight/model/wire"
)

const (
	// askEvery is how often a standby asks for the store, and so about how long a handover takes.
	askEvery = 200 * time.Millisecond
	// askAfterSetupError spares the server's log a stream of failed logins.
	askAfterSetupError = 2 * time.Second
)

// Member is one of several hubs that share a PostgreSQL database. It is a standby until it takes
// the store, and then runs a [Hub] for as long as it holds it. Each Hub starts from the database
// alone, so nothing that was decided and not committed outlives a lost lease.
type Member struct {
	*door
	options  Options
	name     string
	database *postgres.Database
	standby  *handlers
	waiting  atomic.Pointer[error] // why it is a standby
	since    wire.Time             // when it last took the store
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	config  config.Hub
	refused error // the last edit of the configuration, until a good one
	active  atomic.Pointer[Hub]
}

var (
	errStarting = errors.New("it is starting")
	errOwnLease = errors.New("no hub is active; one takes over when the lease that this hub lost has ended")
)

// Join binds the listeners and serves, as the active hub or a standby, until [Member.Shutdown]. It
// fails if the database is set up wrongly, but not if it is away.
func Join(o Options) (*Member, error) {
	if err := o.Config.Validate(); err != nil {
		return nil, err
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	database, err := postgres.Open(o.Config.History.URL)
	if err != nil {
		return nil, err
	}
	m := &Member{options: o, config: o.Config, database: database}
	if m.door, err = openDoor(&o.Config); err != nil {
		database.Close()
		return nil, err
	}
	m.name = memberName(m.Addr())
	m.standby = &handlers{connect: m.refuse, ready: m.refuse, metrics: metrics.StandbyHandler(m.standbyGauges).ServeHTTP}
	m.waiting.Store(&errStarting)
	m.behind.Store(m.standby)
	m.serve(o.Log)

	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	if err := m.takeOver(ctx); isSetupError(err) {
		return nil, errors.Join(err, m.Shutdown(ctx))
	} else if err != nil {
		m.waitBecause(err)
	}
	m.running.Go(func() { m.run(ctx) })
	return m, nil
}

// memberName tells hubs apart that run the same file on several hosts, or several files on one.
func memberName(addr net.Addr) string {
	host, _ := os.Hostname() // without one, the port still tells something
	_, port, _ := net.SplitHostPort(addr.String())
	return net.JoinHostPort(host, port)
}

func isSetupError(err error) bool {
	_, ok := errors.AsType[*postgres.SetupError](err)
	return ok
}

func (m *Member) run(ctx context.Context) {
	for pause := askEvery; ; {
		var halted <-chan struct{}
		var ask <-chan time.Time
		if h := m.active.Load(); h != nil {
			halted = h.Halted()
		} else {
			ask = time.After(pause)
		}
		select {
		case <-ctx.Done():
			return
		case <-halted:
			m.stepDown()
		case <-ask:
			err := m.takeOver(ctx)
			if pause = askEvery; isSetupError(err) {
				pause = askAfterSetupError
			}
			if err != nil && ctx.Err() == nil {
				m.waitBecause(err)
			}
		}
	}
}

// takeOver makes one attempt to become the active hub.
func (m *Member) takeOver(ctx context.Context) error {
	held, err := m.database.Take(ctx, m.name, store.Options{
		Clock: m.options.Clock, Log: m.options.Log,
		OnFault: func() {
			if h := m.active.Load(); h != nil {
				h.changed.Notify()
			}
		},
	})
	if other, ok := errors.AsType[*postgres.HeldError](err); ok && other.Since.Equal(m.since.Time) {
		return errOwnLease // it could not reach the database to end it
	} else if err != nil {
		return err
	}
	m.since = held.Tenure().Since
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.options
	o.Config, o.Store = m.config, held
	held.SetRetention(retention(o.Config.History))
	h, err := startBehind(m.door, o)
	if err != nil {
		return err
	}
	if m.refused != nil {
		_ = h.Reject(m.refused) // it returns what it is given
	}
	m.active.Store(h)
	o.Log.Info("active", "hub", m.name, "database", m.database.String(), "epoch", held.Tenure().Epoch, "boot", h.Boot())
	return nil
}

// stepDown follows the loss of the store. The hub has closed its connections already.
func (m *Member) stepDown() {
	h := m.active.Swap(nil)
	cause := errors.New(cmp.Or(h.store.Fault(), store.ErrLost.Error()))
	m.options.Log.Warn("no longer active; running work goes on until a hub is back", "cause", cause)
	m.waiting.Store(&cause)
	m.behind.Store(m.standby)
	if err := h.Halt(); err != nil {
		m.options.Log.Warn("could not close the store", "cause", err)
	}
}

// waitBecause logs only a change, since a standby asks several times a second.
func (m *Member) waitBecause(cause error) {
	if before := *m.waiting.Swap(&cause); before.Error() == cause.Error() {
		return
	}
	level := slog.LevelWarn
	if _, held := errors.AsType[*postgres.HeldError](cause); held {
		level = slog.LevelInfo
	}
	m.options.Log.Log(context.Background(), level, "standby", "hub", m.name, "database", m.database.String(), "cause", cause)
}

// refuse answers before any key is looked at. Clients know the first word, and try their next URL at once.
func (m *Member) refuse(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "standby: "+(*m.waiting.Load()).Error(), http.StatusServiceUnavailable)
}

func (m *Member) standbyGauges() metrics.Standby {
	if held, ok := errors.AsType[*postgres.HeldError](*m.waiting.Load()); ok {
		return metrics.Standby{ActiveHub: held.Holder, ActiveSince: held.Since}
	}
	return metrics.Standby{}
}

// Reload is [Hub.Reload]. A standby keeps the configuration for when it takes over.
func (m *Member) Reload(cfg config.Hub) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h := m.active.Load(); h != nil {
		m.refused = h.Reload(cfg)
		m.config = *h.config()
		return m.refused
	}
	if m.refused = m.admitReload(&cfg, &m.config, m.options.Log); m.refused != nil {
		m.options.Log.Error(textKeepingConfig, "cause", m.refused)
		return m.refused
	}
	m.config = cfg
	m.options.Log.Info(textReloaded, "identities", len(cfg.Agents))
	return nil
}

// Reject is [Hub.Reject].
func (m *Member) Reject(cause error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refused = cause
	if h := m.active.Load(); h != nil {
		return h.Reject(cause)
	}
	m.options.Log.Error(textKeepingConfig, "cause", cause)
	return cause
}

// Shutdown is [Hub.Shutdown], which ends the lease, so that a standby takes over at once.
func (m *Member) Shutdown(ctx context.Context) (err error) {
	m.stop()
	m.running.Wait()
	if h := m.active.Load(); h != nil {
		err = h.Shutdown(ctx)
	}
	m.close()
	m.database.Close()
	return err
}
