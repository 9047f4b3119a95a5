PRAGMA journal_mode = wal;
PRAGMA application_id = 1668444780;
PRAGMA user_version = 1;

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

INSERT INTO runs VALUES (1, 'e3b0c44298fc1c149afbf4c8996fb924', 'done', 'done', '', 1, 1798895645758, 1798895645789, 1, NULL, 0, 1, 3088, CAST('{"runId":"done","name":"test","state":"completed","started":"2027-01-02T13:14:05.758448059Z","ended":"2027-01-02T13:14:05.77842413Z","stopReason":"completed","agentsStarted":4,"agentsFailed":0,"resumable":true,"parent":{"ID":"test","Dir":"","Tenant":""},"journal":"done","seed":"9159041063533090311"}' AS BLOB));
INSERT INTO runs VALUES (2, 'e3b0c44298fc1c149afbf4c8996fb924', 'retry', 'done', '', 1, 1798895645784, 1798895645789, 1, NULL, 0, 1, 3405, CAST('{"runId":"retry","name":"test","state":"completed","resumedFrom":"done","started":"2027-01-02T13:14:05.784858834Z","ended":"2027-01-02T13:14:05.789230226Z","stopReason":"completed","agentsStarted":4,"agentsFailed":0,"resumable":true,"parent":{"ID":"test","Dir":"","Tenant":""},"journal":"done","seed":"9159041063533090311"}' AS BLOB));
INSERT INTO runs VALUES (3, 'e3b0c44298fc1c149afbf4c8996fb924', 'stopped', 'stopped', '', 1, 1798895645792, NULL, 0, 'FATSRIMSCMF6VV2KMW2OAA3AKA', 0, 1, 2761, CAST('{"runId":"stopped","name":"test","state":"running","started":"2027-01-02T13:14:05.792006543Z","agentsStarted":4,"agentsFailed":0,"resumable":true,"parent":{"ID":"test","Dir":"","Tenant":""},"journal":"stopped","seed":"3027094615239476930"}' AS BLOB));
INSERT INTO entries VALUES (1, 1, 'start', 0, CAST('{"type":"start","runId":"done","time":"2027-01-02T13:14:05.758448059Z","meta":{"name":"test","description":""}}' AS BLOB), CAST('{"type":"start","runId":"done","time":"2027-01-02T13:14:05.758448059Z","meta":{"name":"test","description":"d"},"options":{}}' AS BLOB), NULL);
INSERT INTO entries VALUES (2, 1, 'script', 0, NULL, CAST('{"type":"script","time":"2027-01-02T13:14:05.758448059Z"}' AS BLOB), CAST('phase(''work'')
const first = await agent(''a '' + Math.random() + '' '' + Date.now(), {label: ''first''})
log(''so far'')
const rest = await parallel(args.map((word) => () => agent(word + ''\0'')))
return [first[0], rest, await agent(''last'')]' AS BLOB));
INSERT INTO entries VALUES (3, 1, 'args', 0, NULL, CAST('{"type":"args","time":"2027-01-02T13:14:05.758448059Z"}' AS BLOB), CAST('["b","c"]' AS BLOB));
INSERT INTO entries VALUES (4, 1, 'phase', 0, NULL, CAST('{"type":"phase","time":"2027-01-02T13:14:05.759687929Z","title":"work"}' AS BLOB), NULL);
INSERT INTO entries VALUES (5, 1, 'readings', 0, NULL, CAST('{"type":"readings","time":"2027-01-02T13:14:05.759805139Z","readings":{"clock":[[1798895645759,1]]}}' AS BLOB), NULL);
INSERT INTO entries VALUES (6, 1, 'call', 1, CAST('{"type":"call","time":"2027-01-02T13:14:05.759830346Z","seq":1,"label":"first","phase":"work","kind":"agent"}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.759830346Z","seq":1,"label":"first","phase":"work","kind":"agent","key":"7e2460ebaa9e7094b8d9d7fde17972ac","question":"10703e355c12b91a6be058ce3ff96acd","options":{"label":"first"}}' AS BLOB), CAST('a 0.3370765390559769 1798895645759' AS BLOB));
INSERT INTO entries VALUES (7, 1, 'agent-start', 1, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.762452464Z","seq":1,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.762452464Z","seq":1,"kind":"agent","key":"7e2460ebaa9e7094b8d9d7fde17972ac"}' AS BLOB), NULL);
INSERT INTO entries VALUES (8, 1, 'agent-end', 1, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.762460038Z","seq":1,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.762460038Z","seq":1,"outcome":"completed","kind":"agent","key":"7e2460ebaa9e7094b8d9d7fde17972ac"}' AS BLOB), CAST('"a 0.3370765390559769 1798895645759"' AS BLOB));
INSERT INTO entries VALUES (9, 1, 'log', 0, NULL, CAST('{"type":"log","time":"2027-01-02T13:14:05.764476352Z","message":"so far"}' AS BLOB), NULL);
INSERT INTO entries VALUES (10, 1, 'call', 2, CAST('{"type":"call","time":"2027-01-02T13:14:05.767146601Z","seq":2,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.767146601Z","seq":2,"label":"b\u0000","phase":"work","kind":"agent","key":"4bd4cfad460c8b9fc2969d1d48aaf585","question":"df003a34f0955fcef94cd726ce05dfd6","cause":"7e2460ebaa9e7094b8d9d7fde17972ac","unlabelled":true}' AS BLOB), x'6200');
INSERT INTO entries VALUES (11, 1, 'call', 3, CAST('{"type":"call","time":"2027-01-02T13:14:05.767150678Z","seq":3,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.767150678Z","seq":3,"label":"c\u0000","phase":"work","kind":"agent","key":"b399060624fc046a1eda4b30c4a7e418","question":"455116774493ceac51b7f6065b594a5f","cause":"7e2460ebaa9e7094b8d9d7fde17972ac","unlabelled":true}' AS BLOB), x'6300');
INSERT INTO entries VALUES (12, 1, 'agent-start', 2, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.76719403Z","seq":2,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.76719403Z","seq":2,"kind":"agent","key":"4bd4cfad460c8b9fc2969d1d48aaf585"}' AS BLOB), NULL);
INSERT INTO entries VALUES (13, 1, 'agent-end', 2, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.767198257Z","seq":2,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.767198257Z","seq":2,"outcome":"completed","kind":"agent","key":"4bd4cfad460c8b9fc2969d1d48aaf585"}' AS BLOB), CAST('"b\u0000"' AS BLOB));
INSERT INTO entries VALUES (14, 1, 'agent-start', 3, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.767209348Z","seq":3,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.767209348Z","seq":3,"kind":"agent","key":"b399060624fc046a1eda4b30c4a7e418"}' AS BLOB), NULL);
INSERT INTO entries VALUES (15, 1, 'agent-end', 3, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.767212103Z","seq":3,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.767212103Z","seq":3,"outcome":"completed","kind":"agent","key":"b399060624fc046a1eda4b30c4a7e418"}' AS BLOB), CAST('"c\u0000"' AS BLOB));
INSERT INTO entries VALUES (16, 1, 'call', 4, CAST('{"type":"call","time":"2027-01-02T13:14:05.769094487Z","seq":4,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.769094487Z","seq":4,"label":"last","phase":"work","kind":"agent","key":"f1d100a6e0c4a67ddd67776e9f2e32f3","question":"77db09f9a4c4766005abdefe0701ba72","cause":"b399060624fc046a1eda4b30c4a7e418","unlabelled":true}' AS BLOB), CAST('last' AS BLOB));
INSERT INTO entries VALUES (17, 1, 'agent-start', 4, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.772434499Z","seq":4,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.772434499Z","seq":4,"kind":"agent","key":"f1d100a6e0c4a67ddd67776e9f2e32f3"}' AS BLOB), NULL);
INSERT INTO entries VALUES (18, 1, 'agent-end', 4, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.772439308Z","seq":4,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.772439308Z","seq":4,"outcome":"completed","kind":"agent","key":"f1d100a6e0c4a67ddd67776e9f2e32f3"}' AS BLOB), CAST('"last"' AS BLOB));
INSERT INTO entries VALUES (19, 1, 'end', 0, CAST('{"type":"end","time":"2027-01-02T13:14:05.77842413Z","stopReason":"completed","agentsStarted":4}' AS BLOB), CAST('{"type":"end","time":"2027-01-02T13:14:05.77842413Z","stopReason":"completed","agentsStarted":4,"options":{"cpuTime":1457567,"peakMemory":469073}}' AS BLOB), CAST('["a",["b\u0000","c\u0000"],"last"]' AS BLOB));
INSERT INTO entries VALUES (20, 2, 'start', 0, CAST('{"type":"start","runId":"retry","time":"2027-01-02T13:14:05.784858834Z","meta":{"name":"test","description":""}}' AS BLOB), CAST('{"type":"start","runId":"retry","time":"2027-01-02T13:14:05.784858834Z","meta":{"name":"test","description":"d"},"options":{}}' AS BLOB), NULL);
INSERT INTO entries VALUES (21, 2, 'script', 0, NULL, CAST('{"type":"script","time":"2027-01-02T13:14:05.784858834Z"}' AS BLOB), CAST('phase(''work'')
const first = await agent(''a '' + Math.random() + '' '' + Date.now(), {label: ''first''})
log(''so far'')
const rest = await parallel(args.map((word) => () => agent(word + ''\0'')))
return [first[0], rest, await agent(''last'')]' AS BLOB));
INSERT INTO entries VALUES (22, 2, 'args', 0, NULL, CAST('{"type":"args","time":"2027-01-02T13:14:05.784858834Z"}' AS BLOB), CAST('["b","c"]' AS BLOB));
INSERT INTO entries VALUES (23, 2, 'phase', 0, NULL, CAST('{"type":"phase","time":"2027-01-02T13:14:05.785389077Z","title":"work"}' AS BLOB), NULL);
INSERT INTO entries VALUES (24, 2, 'readings', 0, NULL, CAST('{"type":"readings","time":"2027-01-02T13:14:05.785534729Z","readings":{"clock":[[1798895645759,1]]}}' AS BLOB), NULL);
INSERT INTO entries VALUES (25, 2, 'call', 1, CAST('{"type":"call","time":"2027-01-02T13:14:05.785549857Z","seq":1,"label":"first","phase":"work","kind":"agent"}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.785549857Z","seq":1,"label":"first","phase":"work","kind":"agent","key":"7e2460ebaa9e7094b8d9d7fde17972ac","question":"10703e355c12b91a6be058ce3ff96acd","options":{"label":"first"}}' AS BLOB), CAST('a 0.3370765390559769 1798895645759' AS BLOB));
INSERT INTO entries VALUES (26, 2, 'agent-start', 1, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.785617344Z","seq":1,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.785617344Z","seq":1,"replayed":true,"kind":"agent","key":"7e2460ebaa9e7094b8d9d7fde17972ac"}' AS BLOB), NULL);
INSERT INTO entries VALUES (27, 2, 'agent-end', 1, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.785619117Z","seq":1,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.785619117Z","seq":1,"replayed":true,"outcome":"completed","kind":"agent","key":"7e2460ebaa9e7094b8d9d7fde17972ac","from":"7e2460ebaa9e7094b8d9d7fde17972ac"}' AS BLOB), CAST('"a 0.3370765390559769 1798895645759"' AS BLOB));
INSERT INTO entries VALUES (28, 2, 'log', 0, NULL, CAST('{"type":"log","time":"2027-01-02T13:14:05.788260812Z","message":"so far"}' AS BLOB), NULL);
INSERT INTO entries VALUES (29, 2, 'call', 2, CAST('{"type":"call","time":"2027-01-02T13:14:05.788383792Z","seq":2,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.788383792Z","seq":2,"label":"b\u0000","phase":"work","kind":"agent","key":"4bd4cfad460c8b9fc2969d1d48aaf585","question":"df003a34f0955fcef94cd726ce05dfd6","cause":"7e2460ebaa9e7094b8d9d7fde17972ac","unlabelled":true}' AS BLOB), x'6200');
INSERT INTO entries VALUES (30, 2, 'call', 3, CAST('{"type":"call","time":"2027-01-02T13:14:05.788387048Z","seq":3,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.788387048Z","seq":3,"label":"c\u0000","phase":"work","kind":"agent","key":"b399060624fc046a1eda4b30c4a7e418","question":"455116774493ceac51b7f6065b594a5f","cause":"7e2460ebaa9e7094b8d9d7fde17972ac","unlabelled":true}' AS BLOB), x'6300');
INSERT INTO entries VALUES (31, 2, 'agent-start', 2, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.788437102Z","seq":2,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.788437102Z","seq":2,"replayed":true,"kind":"agent","key":"4bd4cfad460c8b9fc2969d1d48aaf585"}' AS BLOB), NULL);
INSERT INTO entries VALUES (32, 2, 'agent-end', 2, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.788438495Z","seq":2,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.788438495Z","seq":2,"replayed":true,"outcome":"completed","kind":"agent","key":"4bd4cfad460c8b9fc2969d1d48aaf585","from":"4bd4cfad460c8b9fc2969d1d48aaf585"}' AS BLOB), CAST('"b\u0000"' AS BLOB));
INSERT INTO entries VALUES (33, 2, 'agent-start', 3, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.788736693Z","seq":3,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.788736693Z","seq":3,"replayed":true,"kind":"agent","key":"b399060624fc046a1eda4b30c4a7e418"}' AS BLOB), NULL);
INSERT INTO entries VALUES (34, 2, 'agent-end', 3, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.788739458Z","seq":3,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.788739458Z","seq":3,"replayed":true,"outcome":"completed","kind":"agent","key":"b399060624fc046a1eda4b30c4a7e418","from":"b399060624fc046a1eda4b30c4a7e418"}' AS BLOB), CAST('"c\u0000"' AS BLOB));
INSERT INTO entries VALUES (35, 2, 'call', 4, CAST('{"type":"call","time":"2027-01-02T13:14:05.788930746Z","seq":4,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.788930746Z","seq":4,"label":"last","phase":"work","kind":"agent","key":"f1d100a6e0c4a67ddd67776e9f2e32f3","question":"77db09f9a4c4766005abdefe0701ba72","cause":"b399060624fc046a1eda4b30c4a7e418","unlabelled":true}' AS BLOB), CAST('last' AS BLOB));
INSERT INTO entries VALUES (36, 2, 'agent-start', 4, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.788973336Z","seq":4,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.788973336Z","seq":4,"replayed":true,"kind":"agent","key":"f1d100a6e0c4a67ddd67776e9f2e32f3"}' AS BLOB), NULL);
INSERT INTO entries VALUES (37, 2, 'agent-end', 4, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.788974848Z","seq":4,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.788974848Z","seq":4,"replayed":true,"outcome":"completed","kind":"agent","key":"f1d100a6e0c4a67ddd67776e9f2e32f3","from":"f1d100a6e0c4a67ddd67776e9f2e32f3"}' AS BLOB), CAST('"last"' AS BLOB));
INSERT INTO entries VALUES (38, 2, 'end', 0, CAST('{"type":"end","time":"2027-01-02T13:14:05.789230226Z","stopReason":"completed","agentsStarted":4}' AS BLOB), CAST('{"type":"end","time":"2027-01-02T13:14:05.789230226Z","stopReason":"completed","agentsStarted":4,"options":{"agentsReplayed":4,"cpuTime":826816,"peakMemory":470125}}' AS BLOB), CAST('["a",["b\u0000","c\u0000"],"last"]' AS BLOB));
INSERT INTO entries VALUES (39, 3, 'start', 0, CAST('{"type":"start","runId":"stopped","time":"2027-01-02T13:14:05.792006543Z","meta":{"name":"test","description":""}}' AS BLOB), CAST('{"type":"start","runId":"stopped","time":"2027-01-02T13:14:05.792006543Z","meta":{"name":"test","description":"d"},"options":{}}' AS BLOB), NULL);
INSERT INTO entries VALUES (40, 3, 'script', 0, NULL, CAST('{"type":"script","time":"2027-01-02T13:14:05.792006543Z"}' AS BLOB), CAST('phase(''work'')
const first = await agent(''a '' + Math.random() + '' '' + Date.now(), {label: ''first''})
log(''so far'')
const rest = await parallel(args.map((word) => () => agent(word + ''\0'')))
return [first[0], rest, await agent(''last'')]' AS BLOB));
INSERT INTO entries VALUES (41, 3, 'args', 0, NULL, CAST('{"type":"args","time":"2027-01-02T13:14:05.792006543Z"}' AS BLOB), CAST('["b","c"]' AS BLOB));
INSERT INTO entries VALUES (42, 3, 'phase', 0, NULL, CAST('{"type":"phase","time":"2027-01-02T13:14:05.79361314Z","title":"work"}' AS BLOB), NULL);
INSERT INTO entries VALUES (43, 3, 'readings', 0, NULL, CAST('{"type":"readings","time":"2027-01-02T13:14:05.794353747Z","readings":{"clock":[[1798895645793,1]]}}' AS BLOB), NULL);
INSERT INTO entries VALUES (44, 3, 'call', 1, CAST('{"type":"call","time":"2027-01-02T13:14:05.794368234Z","seq":1,"label":"first","phase":"work","kind":"agent"}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.794368234Z","seq":1,"label":"first","phase":"work","kind":"agent","key":"8b94e547e5951b0f66e1cd798406b59e","question":"e8946659e8656a8ea3a1ef223182ae96","options":{"label":"first"}}' AS BLOB), CAST('a 0.10488164091490804 1798895645793' AS BLOB));
INSERT INTO entries VALUES (45, 3, 'agent-start', 1, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.795428328Z","seq":1,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.795428328Z","seq":1,"kind":"agent","key":"8b94e547e5951b0f66e1cd798406b59e"}' AS BLOB), NULL);
INSERT INTO entries VALUES (46, 3, 'agent-end', 1, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.795437355Z","seq":1,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.795437355Z","seq":1,"outcome":"completed","kind":"agent","key":"8b94e547e5951b0f66e1cd798406b59e"}' AS BLOB), CAST('"a 0.10488164091490804 1798895645793"' AS BLOB));
INSERT INTO entries VALUES (47, 3, 'log', 0, NULL, CAST('{"type":"log","time":"2027-01-02T13:14:05.796895304Z","message":"so far"}' AS BLOB), NULL);
INSERT INTO entries VALUES (48, 3, 'call', 2, CAST('{"type":"call","time":"2027-01-02T13:14:05.797145442Z","seq":2,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.797145442Z","seq":2,"label":"b\u0000","phase":"work","kind":"agent","key":"e036170d0c854e2d3fb92e0e751941f6","question":"df003a34f0955fcef94cd726ce05dfd6","cause":"8b94e547e5951b0f66e1cd798406b59e","unlabelled":true}' AS BLOB), x'6200');
INSERT INTO entries VALUES (49, 3, 'call', 3, CAST('{"type":"call","time":"2027-01-02T13:14:05.797151273Z","seq":3,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.797151273Z","seq":3,"label":"c\u0000","phase":"work","kind":"agent","key":"cb87c4dc473970b54bf0dfa2aec54292","question":"455116774493ceac51b7f6065b594a5f","cause":"8b94e547e5951b0f66e1cd798406b59e","unlabelled":true}' AS BLOB), x'6300');
INSERT INTO entries VALUES (50, 3, 'agent-start', 2, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.797172933Z","seq":2,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.797172933Z","seq":2,"kind":"agent","key":"e036170d0c854e2d3fb92e0e751941f6"}' AS BLOB), NULL);
INSERT INTO entries VALUES (51, 3, 'agent-end', 2, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.797175809Z","seq":2,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.797175809Z","seq":2,"outcome":"completed","kind":"agent","key":"e036170d0c854e2d3fb92e0e751941f6"}' AS BLOB), CAST('"b\u0000"' AS BLOB));
INSERT INTO entries VALUES (52, 3, 'agent-start', 3, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.797184585Z","seq":3,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.797184585Z","seq":3,"kind":"agent","key":"cb87c4dc473970b54bf0dfa2aec54292"}' AS BLOB), NULL);
INSERT INTO entries VALUES (53, 3, 'agent-end', 3, CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.797186839Z","seq":3,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T13:14:05.797186839Z","seq":3,"outcome":"completed","kind":"agent","key":"cb87c4dc473970b54bf0dfa2aec54292"}' AS BLOB), CAST('"c\u0000"' AS BLOB));
INSERT INTO entries VALUES (54, 3, 'call', 4, CAST('{"type":"call","time":"2027-01-02T13:14:05.797605533Z","seq":4,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T13:14:05.797605533Z","seq":4,"label":"last","phase":"work","kind":"agent","key":"d35a6b84e7e50c6728002b10987d69d3","question":"77db09f9a4c4766005abdefe0701ba72","cause":"cb87c4dc473970b54bf0dfa2aec54292","unlabelled":true}' AS BLOB), CAST('last' AS BLOB));
INSERT INTO entries VALUES (55, 3, 'agent-start', 4, CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.797619379Z","seq":4,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T13:14:05.797619379Z","seq":4,"kind":"agent","key":"d35a6b84e7e50c6728002b10987d69d3"}' AS BLOB), NULL);
