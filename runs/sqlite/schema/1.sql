-- Format 1. Times are milliseconds since 1970.

CREATE TABLE runs (
	n         INTEGER PRIMARY KEY,
	tenant    TEXT NOT NULL,
	id        TEXT NOT NULL,
	journal   TEXT NOT NULL,
	dir       TEXT NOT NULL,
	listed    INTEGER NOT NULL,
	started   INTEGER NOT NULL,
	used      INTEGER,          -- when its journal last had an owner; null while it has one
	ended     INTEGER NOT NULL,
	owner     TEXT,             -- of a live run; it may have died
	signalled INTEGER NOT NULL DEFAULT 0,
	kept      INTEGER NOT NULL, -- it has its content
	bytes     INTEGER NOT NULL, -- of that
	record    BLOB NOT NULL,
	UNIQUE (tenant, id)
) STRICT;

CREATE INDEX runs_latest ON runs (tenant, started) WHERE listed;
CREATE INDEX runs_latest_in_dir ON runs (tenant, dir, started) WHERE listed;
CREATE INDEX runs_retries ON runs (tenant, journal) WHERE journal <> id;
CREATE INDEX runs_owned ON runs (owner, signalled) WHERE owner IS NOT NULL;
CREATE INDEX runs_interrupted ON runs (tenant) WHERE owner IS NULL AND NOT ended AND listed;
CREATE INDEX runs_idle ON runs (tenant, kept, used) WHERE used IS NOT NULL;

CREATE TABLE entries (
	ref     INTEGER PRIMARY KEY AUTOINCREMENT, -- so that a stale one never finds another run's data
	run     INTEGER NOT NULL,
	type    TEXT NOT NULL,
	seq     INTEGER NOT NULL,
	head    BLOB,
	content BLOB,
	data    BLOB -- last, so that reading the rest does not load it
) STRICT;

CREATE INDEX entries_of_run ON entries (run);

-- Sums over runs, which would take too long to count for every list and pruning.
CREATE TABLE tenants (
	tenant TEXT PRIMARY KEY,
	runs   INTEGER NOT NULL,
	idle   INTEGER NOT NULL, -- those that may be pruned
	listed INTEGER NOT NULL,
	bytes  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_new_run AFTER INSERT ON runs BEGIN
	INSERT INTO tenants VALUES (new.tenant, 1, new.used IS NOT NULL, new.listed, new.bytes)
	ON CONFLICT DO UPDATE SET runs = runs + 1, idle = idle + excluded.idle, listed = listed + new.listed, bytes = bytes + new.bytes;
END;

CREATE TRIGGER count_changed_run AFTER UPDATE OF used, bytes ON runs BEGIN
	UPDATE tenants SET idle = idle + (new.used IS NOT NULL) - (old.used IS NOT NULL), bytes = bytes + new.bytes - old.bytes
	WHERE tenant = new.tenant;
END;

CREATE TRIGGER count_removed_run AFTER DELETE ON runs BEGIN
	DELETE FROM entries WHERE run = old.n;
	UPDATE tenants SET runs = runs - 1, idle = idle - (old.used IS NOT NULL), listed = listed - old.listed, bytes = bytes - old.bytes
	WHERE tenant = old.tenant;
	DELETE FROM tenants WHERE tenant = old.tenant AND runs = 0;
END;

-- The runs that another process has posted a reply to, until their owners have been told.
CREATE TABLE mail (run INTEGER PRIMARY KEY) STRICT;

CREATE TRIGGER drop_mail AFTER DELETE ON runs BEGIN
	DELETE FROM mail WHERE run = old.n;
END;
