package sqlite

const (
	formatVersion = 2
	applicationID = 0x494e464c // "INFL"
)

// These can only be set before a file has its first table.
const newFile = `
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;`

// With a WAL, FULL makes each commit survive a power cut. macOS needs fullfsync for that too.
const settings = `
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA journal_size_limit = 16777216;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -8192;`

// keptTables are as format 1 had them.
const keptTables = `
CREATE TABLE wholes (key INTEGER PRIMARY KEY, whole TEXT);
CREATE TABLE notes (id INTEGER PRIMARY KEY, namespace INTEGER NOT NULL, at INTEGER NOT NULL, note TEXT NOT NULL);
CREATE INDEX notes_by_namespace ON notes (namespace, id, at);`

// newTables are the rest of format 2, which docs/reference/history.md describes. The tables that each record
// touches have no NOT NULL, which would make SQLite journal every statement.
const newTables = `
PRAGMA application_id = 0x494e464c;
PRAGMA user_version = 2;
CREATE TABLE meta (clean INTEGER NOT NULL, store TEXT NOT NULL);
INSERT INTO meta VALUES (1, '');
CREATE TABLE namespaces (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, admission INTEGER NOT NULL, written INTEGER NOT NULL);
INSERT INTO namespaces VALUES (0, '', 0, 0);
CREATE TABLE delegations (
	key INTEGER PRIMARY KEY, stage INTEGER, state TEXT, worker TEXT, started REAL, duration REAL,
	changes REAL, tokens REAL, cost REAL, currency TEXT, ended INTEGER, words TEXT, record TEXT
);
CREATE INDEX stage0 ON delegations (key) WHERE stage = 0;
CREATE INDEX stage1 ON delegations (key) WHERE stage = 1;
CREATE INDEX by_started ON delegations (key >> 10, started) WHERE stage = 2;
CREATE INDEX by_duration ON delegations (duration) WHERE stage = 2;
CREATE INDEX by_changes ON delegations (changes) WHERE stage = 2;
CREATE INDEX by_tokens ON delegations (tokens) WHERE stage = 2;
CREATE INDEX by_cost ON delegations (cost) WHERE stage = 2;
CREATE VIRTUAL TABLE search USING fts5(words, content = '', contentless_delete = 1, detail = none, tokenize = 'trigram case_sensitive 1');
CREATE VIRTUAL TABLE trigrams USING fts5vocab(search, instance);
ALTER TABLE notes ADD COLUMN boot TEXT;
ALTER TABLE notes ADD COLUMN seq INTEGER;
CREATE UNIQUE INDEX notes_by_name ON notes (namespace, boot, seq);
CREATE TABLE cordons (namespace TEXT NOT NULL, subject TEXT NOT NULL, actor TEXT NOT NULL, PRIMARY KEY (namespace, subject));
CREATE TABLE chunks (key INTEGER, first INTEGER, last INTEGER, boot TEXT, data BLOB, PRIMARY KEY (key, first));
CREATE TABLE notices (key BLOB PRIMARY KEY, body BLOB);`

// tablesOf lists what a file of each format must have.
var tablesOf = map[int][]string{
	1: {"meta", "namespaces", "delegations", "details", "wholes", "blocks", "notes", "cordons"},
	2: {"meta", "namespaces", "delegations", "search", "trigrams", "wholes", "notes", "cordons", "chunks", "notices"},
}
