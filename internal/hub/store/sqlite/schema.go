package sqlite

import "inflight/model/wire"

const (
	formatVersion = 1
	applicationID = 0x494e464c // "INFL"
)

// schema is format 1, which docs/history.md describes. The columns of delegations are copies for
// searching, named as the filter's fields; the record itself is in details. The tables that each
// record touches have no NOT NULL, which would make SQLite journal every statement.
const schema = `
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA application_id = 0x494e464c;
PRAGMA user_version = 1;
CREATE TABLE meta (clean INTEGER NOT NULL, floor INTEGER NOT NULL, written INTEGER NOT NULL);
INSERT INTO meta VALUES (1, 0, 0);
CREATE TABLE namespaces (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, admission INTEGER NOT NULL);
CREATE TABLE delegations (
	key INTEGER PRIMARY KEY,
	settled INTEGER, started INTEGER, ended INTEGER, deadline INTEGER, last_activity INTEGER,
	changes INTEGER, tokens REAL, cost REAL, currency TEXT, labels TEXT,
	state TEXT, "from" TEXT, "to" TEXT, id TEXT, prompt TEXT, result TEXT, doing TEXT,
	instance TEXT, error TEXT, stop TEXT, "by" TEXT, profile TEXT, location TEXT,
	parent TEXT, retry_of TEXT, fingerprint TEXT, from_id TEXT, to_id TEXT
);
CREATE INDEX not_completed ON delegations (key, state, "from", "to") WHERE state != 'completed';
CREATE TABLE details (key INTEGER PRIMARY KEY, detail TEXT);
CREATE TABLE wholes (key INTEGER PRIMARY KEY, whole TEXT);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, unsettled BLOB NOT NULL, summary BLOB NOT NULL);
CREATE TABLE notes (id INTEGER PRIMARY KEY, namespace INTEGER NOT NULL, at INTEGER NOT NULL, note TEXT NOT NULL);
CREATE INDEX notes_by_namespace ON notes (namespace, id, at);
CREATE TABLE cordons (
	namespace TEXT NOT NULL, agent TEXT NOT NULL, instance TEXT NOT NULL, actor TEXT NOT NULL,
	PRIMARY KEY (namespace, agent, instance)
);
COMMIT;`

// With a WAL, NORMAL survives the death of the process; a power cut may lose the last commits, never the file.
const settings = `
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 512;
PRAGMA journal_size_limit = 16777216;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -8192;`

// statement indexes [statements].
type statement int

const (
	putMeta statement = iota
	putNamespace
	putRow
	putDetail
	putWhole
	putBlock
	putNote
	putCordon
	getBlock
	getSize
	deleteRow
	deleteDetail
	deleteWhole
	deleteEmptyBlock
	deleteNote
	deleteCordon
)

var statements = [...]string{
	putMeta: "UPDATE meta SET clean = ?, floor = ?, written = ?",
	putNamespace: `INSERT INTO namespaces (name, admission) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET admission = max(admission, excluded.admission) RETURNING id`,
	putRow:           "REPLACE INTO delegations VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
	putDetail:        "REPLACE INTO details VALUES (?, CAST(? AS TEXT))",
	putWhole:         "REPLACE INTO wholes VALUES (?, CAST(? AS TEXT))",
	putBlock:         "REPLACE INTO blocks VALUES (?, ?, ?)",
	putNote:          "INSERT INTO notes (namespace, at, note) VALUES (?, ?, CAST(? AS TEXT))",
	putCordon:        "REPLACE INTO cordons VALUES (?, ?, ?, CAST(? AS TEXT))",
	getBlock:         "SELECT unsettled, summary FROM blocks WHERE id = ?",
	getSize:          "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
	deleteRow:        "DELETE FROM delegations WHERE key = ?",
	deleteDetail:     "DELETE FROM details WHERE key = ?",
	deleteWhole:      "DELETE FROM wholes WHERE key = ?",
	deleteEmptyBlock: "DELETE FROM blocks WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM delegations WHERE key BETWEEN ?1 << 8 AND (?1 << 8) + 255)",
	deleteNote:       "DELETE FROM notes WHERE id = ?",
	deleteCordon:     "DELETE FROM cordons WHERE namespace = ? AND agent = ? AND instance = ?",
}

type (
	// space numbers a namespace within the file.
	space int64
	// key is a space, then an admission. So a namespace is one range of keys, in the order that
	// its work began, and a new row needs no index.
	key int64
)

const (
	admissionBits                = 44
	maxAdmission  wire.Admission = 1<<admissionBits - 1
	maxSpace      space          = 1<<(63-admissionBits) - 1
)

func (s space) key(admission wire.Admission) key { return key(s)<<admissionBits | key(admission) }

func (k key) admission() wire.Admission { return wire.Admission(k) & maxAdmission }
