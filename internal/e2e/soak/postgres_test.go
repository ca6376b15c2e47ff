//go:build postgres

package soak

import (
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
	"time"

	"inflight/internal/hub/store/postgres"
	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/pgtest"
	"inflight/internal/testkit/relaytest"
	"inflight/model/wire"
)

// pair is a fleet with two hubs on one PostgreSQL.
type pair struct {
	*fleet
	server   *pgtest.Server
	database string
	hubs     []*bintest.Hub
	links    []*relaytest.Relay // from each hub to the database
}

const pastTheStoresLease = postgres.DefaultLease + time.Second

func TestSoakWithTwoHubsOnPostgreSQL(t *testing.T) {
	p, book := startPair(t), &journal{admitted: map[wire.Ref]admission{}}
	p.startWitness()
	board := p.startDashboard()
	p.warmUp(book)

	p.storm(book, p.faults(), *delegations)
	p.findActive()
	p.heal()
	board.wake()
	testkit.Eventually(t, "the observer has seen the end of all that it saw begin", p.witness.satisfied)
	p.settles(func() string { return board.differsFrom(p.snapshot()) })
	p.checkEndings(book, board)
	p.checkWriters()
	p.hubs[1].Stop() // strays knows of one hub
	p.settles(p.strays)
}

func startPair(t *testing.T) *pair {
	p := &pair{fleet: &fleet{Fleet: bintest.New(t), t: t}, server: pgtest.New(t)}
	p.database = p.server.Create(t)
	identities := fleetIdentities
	for i := range 2 {
		p.links = append(p.links, relaytest.Start(t, p.server.Address))
		url := fmt.Sprintf("%s&application_name=hub%d", string(pgtest.URL(p.links[i].Address(), p.database, p.database)), i)
		p.hubs = append(p.hubs, p.StartHub(bintest.HubOptions{Identities: identities, TOML: hubSettings(longGrace) + fmt.Sprintf("url = %q", url)}))
		identities = p.hubs[0].Identities()
	}
	p.findActive()
	p.auditWriters()
	p.hub, p.otherURLs = p.hubs[0], ","+p.hubs[1].URL()
	p.startMembers()
	return p
}

// findActive returns the active hub's index.
func (p *pair) findActive() int { return bintest.AwaitActive(p.t, p.hubs...) }

// faults must each cost no work, and let no two hubs write.
func (p *pair) faults() (deck []fault) {
	add := func(name string, inject func(active int, r *rand.Rand)) {
		deck = append(deck, fault{name: name, inject: func(_ *fleet, r *rand.Rand) { inject(p.findActive(), r) }})
	}
	takenOverFrom := func(active int) { bintest.AwaitActive(p.t, p.hubs[1-active]) }
	add("kill the active hub", func(i int, _ *rand.Rand) { p.hubs[i].Restart() })
	add("kill the standby", func(i int, _ *rand.Rand) { p.hubs[1-i].Restart() })
	add("stop the active hub", func(i int, _ *rand.Rand) { p.stop("the hub", p.hubs[i].Process); p.hubs[i].Restart() })
	add("freeze the active hub within its lease", func(i int, _ *rand.Rand) { freeze(p.hubs[i].Process, pastTheLease) })
	add("freeze the active hub until the standby has taken over", func(i int, r *rand.Rand) {
		p.hubs[i].Signal(syscall.SIGSTOP)
		takenOverFrom(i)
		time.Sleep(briefly(r))
		p.hubs[i].Signal(syscall.SIGCONT)
	})
	add("freeze the active hub inside a transaction", func(i int, _ *rand.Rand) {
		p.stallInsideATransaction(i)
		p.hubs[i].Signal(syscall.SIGSTOP)
		takenOverFrom(i)
		p.links[i].Release()
		p.hubs[i].Signal(syscall.SIGCONT)
	})
	add("cut the active hub's connections to the database", func(i int, _ *rand.Rand) { p.links[i].CutClients(0) })
	for way, name := range []string{"deliver its writes late, over dead connections", "lose the database's answers"} {
		add(name, func(i int, r *rand.Rand) {
			p.links[i].Hold(relaytest.Direction(way), 0)
			time.Sleep(briefly(r))
			p.links[i].CutClients(0)
			time.Sleep(briefly(r))
			p.links[i].Release()
		})
	}
	add("cut the active hub off from the database", func(i int, _ *rand.Rand) {
		p.links[i].HoldAll()
		takenOverFrom(i)
		p.links[i].Release()
	})
	for _, away := range []time.Duration{0, pastTheStoresLease} {
		add(fmt.Sprint("crash the database, and start it after ", away), func(int, *rand.Rand) {
			p.server.Crash()
			time.Sleep(away)
			testkit.Must(p.t, p.server.Start())
		})
	}
	return deck
}

// stallInsideATransaction lets only the start of a batch through, until the server is seen to wait
// for the rest with the hub's lock on the lease held.
func (p *pair) stallInsideATransaction(hub int) {
	const stuck = `pg_locks JOIN pg_stat_activity USING (pid) WHERE relation = 'inflight.owners'::regclass AND mode = 'RowShareLock'
		AND wait_event = 'ClientRead' AND xact_start < clock_timestamp() - interval '200 ms'`
	testkit.Eventually(p.t, "a transaction is left half sent", func() bool {
		p.links[hub].Release()
		p.links[hub].Hold(relaytest.Requests, 600)
		time.Sleep(time.Second)
		return p.server.Count(p.t, p.database, stuck) > 0
	})
}

// auditWriters has the database itself note, as each write commits, who wrote and who held the store.
func (p *pair) auditWriters() {
	testkit.Must(p.t, p.server.Exec(p.database,
		"CREATE TABLE audit (writer text, holder text, epoch bigint)",
		"GRANT INSERT ON audit TO PUBLIC",
		`CREATE FUNCTION note_writer() RETURNS trigger AS $$ BEGIN
			INSERT INTO public.audit SELECT current_setting('application_name'), holder, epoch FROM inflight.owners WHERE namespace = '';
			RETURN NULL;
		END $$ LANGUAGE plpgsql`,
		`CREATE CONSTRAINT TRIGGER note_writer AFTER INSERT OR UPDATE ON inflight.lanes
			INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note_writer()`))
}

func (p *pair) checkWriters() {
	for i, hub := range p.hubs {
		_, port, _ := net.SplitHostPort(hub.Address)
		own := fmt.Sprintf("audit WHERE writer = 'hub%d'", i)
		writes, usurped := p.server.Count(p.t, p.database, own), p.server.Count(p.t, p.database, own+" AND holder NOT LIKE '%:"+port+"'")
		if writes == 0 || usurped > 0 {
			p.t.Errorf("hub %d committed %d writes, %d of them while the other held the store", i, writes, usurped)
		}
	}
	p.t.Logf("%d writes under %d epochs, each by the hub that held the store",
		p.server.Count(p.t, p.database, "audit"), p.server.Count(p.t, p.database, "(SELECT DISTINCT epoch FROM audit) AS epochs"))
}
