PRAGMA journal_mode = wal;
PRAGMA application_id = 1668444780;
PRAGMA user_version = 2;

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
	record    BLOB NOT NULL, name BLOB NOT NULL DEFAULT x'', state TEXT NOT NULL DEFAULT '', asking INTEGER NOT NULL DEFAULT 0,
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
CREATE TABLE mail (run INTEGER PRIMARY KEY) STRICT;
CREATE TRIGGER drop_mail AFTER DELETE ON runs BEGIN
	DELETE FROM mail WHERE run = old.n;
END;
CREATE INDEX runs_latest_open ON runs (tenant, started) WHERE listed AND NOT ended;
CREATE TABLE usage (
	tenant TEXT NOT NULL,
	hour   INTEGER NOT NULL, -- its start
	model  TEXT NOT NULL,
	writer INTEGER NOT NULL DEFAULT 0, -- only PostgreSQL has more than one
	input  INTEGER NOT NULL,
	output INTEGER NOT NULL,
	cached INTEGER NOT NULL,
	cost   INTEGER NOT NULL, -- in billionths of a US dollar
	PRIMARY KEY (tenant, hour, model, writer)
) STRICT, WITHOUT ROWID;
CREATE INDEX usage_oldest ON usage (hour);
INSERT INTO runs VALUES (1, 'e3b0c44298fc1c149afbf4c8996fb924', 'done', 'done', '', 1, 1798903626590, 1798903626598, 1, NULL, 0, 1, 3273, CAST('{"runId":"done","name":"test","state":"completed","started":"2027-01-02T15:27:06.590453337Z","ended":"2027-01-02T15:27:06.595127646Z","stopReason":"completed","agentsStarted":4,"agentsFailed":0,"usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"resumable":true,"parent":{"ID":"test","Dir":"","Tenant":""},"journal":"done","seed":"2504480524711456465"}' AS BLOB), CAST('test' AS BLOB), 'completed', 0);
INSERT INTO runs VALUES (2, 'e3b0c44298fc1c149afbf4c8996fb924', 'retry', 'done', '', 1, 1798903626596, 1798903626598, 1, NULL, 0, 1, 3409, CAST('{"runId":"retry","name":"test","state":"completed","resumedFrom":"done","started":"2027-01-02T15:27:06.59672196Z","ended":"2027-01-02T15:27:06.598528742Z","stopReason":"completed","agentsStarted":4,"agentsFailed":0,"resumable":true,"parent":{"ID":"test","Dir":"","Tenant":""},"journal":"done","seed":"2504480524711456465"}' AS BLOB), CAST('test' AS BLOB), 'completed', 0);
INSERT INTO runs VALUES (3, 'e3b0c44298fc1c149afbf4c8996fb924', 'stopped', 'stopped', '', 1, 1798903626599, NULL, 0, 'LPVCB6637LBDO6HTSCHBTN5RL5', 0, 1, 2819, CAST('{"runId":"stopped","name":"test","state":"running","started":"2027-01-02T15:27:06.599150967Z","agentsStarted":4,"agentsFailed":0,"usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"resumable":true,"parent":{"ID":"test","Dir":"","Tenant":""},"journal":"stopped","seed":"17875400132642557960"}' AS BLOB), CAST('test' AS BLOB), 'running', 0);
INSERT INTO entries VALUES (1, 1, 'start', 0, CAST('{"type":"start","runId":"done","time":"2027-01-02T15:27:06.590453337Z","meta":{"name":"test","description":""}}' AS BLOB), CAST('{"type":"start","runId":"done","time":"2027-01-02T15:27:06.590453337Z","meta":{"name":"test","description":"d"},"options":{}}' AS BLOB), NULL);
INSERT INTO entries VALUES (2, 1, 'script', 0, NULL, CAST('{"type":"script","time":"2027-01-02T15:27:06.590453337Z"}' AS BLOB), CAST('phase(''work'')
const first = await agent(''paid '' + Math.random() + '' '' + Date.now(), {label: ''first''})
log(''so far'')
const rest = await parallel(args.map((word) => () => agent(word + ''\0'')))
return [first[1], rest, await agent(''last'')]' AS BLOB));
INSERT INTO entries VALUES (3, 1, 'args', 0, NULL, CAST('{"type":"args","time":"2027-01-02T15:27:06.590453337Z"}' AS BLOB), CAST('["b","c"]' AS BLOB));
INSERT INTO entries VALUES (4, 1, 'phase', 0, NULL, CAST('{"type":"phase","time":"2027-01-02T15:27:06.591595815Z","title":"work"}' AS BLOB), NULL);
INSERT INTO entries VALUES (5, 1, 'readings', 0, NULL, CAST('{"type":"readings","time":"2027-01-02T15:27:06.591795749Z","readings":{"clock":[[1798903626591,1]]}}' AS BLOB), NULL);
INSERT INTO entries VALUES (6, 1, 'call', 1, CAST('{"type":"call","time":"2027-01-02T15:27:06.591814765Z","seq":1,"label":"first","phase":"work","kind":"agent"}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.591814765Z","seq":1,"label":"first","phase":"work","kind":"agent","key":"5df37b0d22991e16541551318dbb88a2","question":"e0be5c1143ebbb715520b7a94f535be4","options":{"label":"first"}}' AS BLOB), CAST('paid 0.3274948502955035 1798903626591' AS BLOB));
INSERT INTO entries VALUES (7, 1, 'agent-start', 1, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.591857936Z","seq":1,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.591857936Z","seq":1,"kind":"agent","key":"5df37b0d22991e16541551318dbb88a2"}' AS BLOB), NULL);
INSERT INTO entries VALUES (8, 1, 'usage', 1, CAST('{"type":"usage","time":"2027-01-02T15:27:06.591861042Z","seq":1,"usage":{"inputTokens":7,"outputTokens":3,"model":"m"}}' AS BLOB), NULL, NULL);
INSERT INTO entries VALUES (9, 1, 'agent-end', 1, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.592444283Z","seq":1,"outcome":"completed","usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.592444283Z","seq":1,"outcome":"completed","usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"kind":"agent","key":"5df37b0d22991e16541551318dbb88a2"}' AS BLOB), CAST('"paid 0.3274948502955035 1798903626591"' AS BLOB));
INSERT INTO entries VALUES (10, 1, 'log', 0, NULL, CAST('{"type":"log","time":"2027-01-02T15:27:06.592734987Z","message":"so far"}' AS BLOB), NULL);
INSERT INTO entries VALUES (11, 1, 'call', 2, CAST('{"type":"call","time":"2027-01-02T15:27:06.593272864Z","seq":2,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.593272864Z","seq":2,"label":"b\u0000","phase":"work","kind":"agent","key":"46441af2dfdb25124a26107aa768a64d","question":"df003a34f0955fcef94cd726ce05dfd6","cause":"5df37b0d22991e16541551318dbb88a2","unlabelled":true}' AS BLOB), x'6200');
INSERT INTO entries VALUES (12, 1, 'call', 3, CAST('{"type":"call","time":"2027-01-02T15:27:06.593280689Z","seq":3,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.593280689Z","seq":3,"label":"c\u0000","phase":"work","kind":"agent","key":"9a4ba801ebd749ab47c217ce9c672abd","question":"455116774493ceac51b7f6065b594a5f","cause":"5df37b0d22991e16541551318dbb88a2","unlabelled":true}' AS BLOB), x'6300');
INSERT INTO entries VALUES (13, 1, 'agent-start', 2, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.593311196Z","seq":2,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.593311196Z","seq":2,"kind":"agent","key":"46441af2dfdb25124a26107aa768a64d"}' AS BLOB), NULL);
INSERT INTO entries VALUES (14, 1, 'agent-end', 2, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.593318339Z","seq":2,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.593318339Z","seq":2,"outcome":"completed","kind":"agent","key":"46441af2dfdb25124a26107aa768a64d"}' AS BLOB), CAST('"b\u0000"' AS BLOB));
INSERT INTO entries VALUES (15, 1, 'agent-start', 3, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.593337094Z","seq":3,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.593337094Z","seq":3,"kind":"agent","key":"9a4ba801ebd749ab47c217ce9c672abd"}' AS BLOB), NULL);
INSERT INTO entries VALUES (16, 1, 'agent-end', 3, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.593342484Z","seq":3,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.593342484Z","seq":3,"outcome":"completed","kind":"agent","key":"9a4ba801ebd749ab47c217ce9c672abd"}' AS BLOB), CAST('"c\u0000"' AS BLOB));
INSERT INTO entries VALUES (17, 1, 'call', 4, CAST('{"type":"call","time":"2027-01-02T15:27:06.593716635Z","seq":4,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.593716635Z","seq":4,"label":"last","phase":"work","kind":"agent","key":"33fe8e613990144736cbd965888347d7","question":"77db09f9a4c4766005abdefe0701ba72","cause":"9a4ba801ebd749ab47c217ce9c672abd","unlabelled":true}' AS BLOB), CAST('last' AS BLOB));
INSERT INTO entries VALUES (18, 1, 'agent-start', 4, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.593733967Z","seq":4,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.593733967Z","seq":4,"kind":"agent","key":"33fe8e613990144736cbd965888347d7"}' AS BLOB), NULL);
INSERT INTO entries VALUES (19, 1, 'agent-end', 4, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.593740089Z","seq":4,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.593740089Z","seq":4,"outcome":"completed","kind":"agent","key":"33fe8e613990144736cbd965888347d7"}' AS BLOB), CAST('"last"' AS BLOB));
INSERT INTO entries VALUES (20, 1, 'end', 0, CAST('{"type":"end","time":"2027-01-02T15:27:06.595127646Z","usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"stopReason":"completed","agentsStarted":4}' AS BLOB), CAST('{"type":"end","time":"2027-01-02T15:27:06.595127646Z","usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"stopReason":"completed","agentsStarted":4,"options":{"usageByModel":[{"inputTokens":7,"outputTokens":3,"model":"m"}],"cpuTime":1377319,"peakMemory":469076}}' AS BLOB), CAST('["a",["b\u0000","c\u0000"],"last"]' AS BLOB));
INSERT INTO entries VALUES (21, 2, 'start', 0, CAST('{"type":"start","runId":"retry","time":"2027-01-02T15:27:06.59672196Z","meta":{"name":"test","description":""}}' AS BLOB), CAST('{"type":"start","runId":"retry","time":"2027-01-02T15:27:06.59672196Z","meta":{"name":"test","description":"d"},"options":{}}' AS BLOB), NULL);
INSERT INTO entries VALUES (22, 2, 'script', 0, NULL, CAST('{"type":"script","time":"2027-01-02T15:27:06.59672196Z"}' AS BLOB), CAST('phase(''work'')
const first = await agent(''paid '' + Math.random() + '' '' + Date.now(), {label: ''first''})
log(''so far'')
const rest = await parallel(args.map((word) => () => agent(word + ''\0'')))
return [first[1], rest, await agent(''last'')]' AS BLOB));
INSERT INTO entries VALUES (23, 2, 'args', 0, NULL, CAST('{"type":"args","time":"2027-01-02T15:27:06.59672196Z"}' AS BLOB), CAST('["b","c"]' AS BLOB));
INSERT INTO entries VALUES (24, 2, 'phase', 0, NULL, CAST('{"type":"phase","time":"2027-01-02T15:27:06.597222798Z","title":"work"}' AS BLOB), NULL);
INSERT INTO entries VALUES (25, 2, 'readings', 0, NULL, CAST('{"type":"readings","time":"2027-01-02T15:27:06.597600164Z","readings":{"clock":[[1798903626591,1]]}}' AS BLOB), NULL);
INSERT INTO entries VALUES (26, 2, 'call', 1, CAST('{"type":"call","time":"2027-01-02T15:27:06.597612437Z","seq":1,"label":"first","phase":"work","kind":"agent"}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.597612437Z","seq":1,"label":"first","phase":"work","kind":"agent","key":"5df37b0d22991e16541551318dbb88a2","question":"e0be5c1143ebbb715520b7a94f535be4","options":{"label":"first"}}' AS BLOB), CAST('paid 0.3274948502955035 1798903626591' AS BLOB));
INSERT INTO entries VALUES (27, 2, 'agent-start', 1, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597691184Z","seq":1,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597691184Z","seq":1,"replayed":true,"kind":"agent","key":"5df37b0d22991e16541551318dbb88a2"}' AS BLOB), NULL);
INSERT INTO entries VALUES (28, 2, 'agent-end', 1, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.597693989Z","seq":1,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.597693989Z","seq":1,"replayed":true,"outcome":"completed","kind":"agent","key":"5df37b0d22991e16541551318dbb88a2","from":"5df37b0d22991e16541551318dbb88a2"}' AS BLOB), CAST('"paid 0.3274948502955035 1798903626591"' AS BLOB));
INSERT INTO entries VALUES (29, 2, 'log', 0, NULL, CAST('{"type":"log","time":"2027-01-02T15:27:06.597722323Z","message":"so far"}' AS BLOB), NULL);
INSERT INTO entries VALUES (30, 2, 'call', 2, CAST('{"type":"call","time":"2027-01-02T15:27:06.597857225Z","seq":2,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.597857225Z","seq":2,"label":"b\u0000","phase":"work","kind":"agent","key":"46441af2dfdb25124a26107aa768a64d","question":"df003a34f0955fcef94cd726ce05dfd6","cause":"5df37b0d22991e16541551318dbb88a2","unlabelled":true}' AS BLOB), x'6200');
INSERT INTO entries VALUES (31, 2, 'call', 3, CAST('{"type":"call","time":"2027-01-02T15:27:06.597860892Z","seq":3,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.597860892Z","seq":3,"label":"c\u0000","phase":"work","kind":"agent","key":"9a4ba801ebd749ab47c217ce9c672abd","question":"455116774493ceac51b7f6065b594a5f","cause":"5df37b0d22991e16541551318dbb88a2","unlabelled":true}' AS BLOB), x'6300');
INSERT INTO entries VALUES (32, 2, 'agent-start', 2, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597884837Z","seq":2,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597884837Z","seq":2,"replayed":true,"kind":"agent","key":"46441af2dfdb25124a26107aa768a64d"}' AS BLOB), NULL);
INSERT INTO entries VALUES (33, 2, 'agent-end', 2, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.59788643Z","seq":2,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.59788643Z","seq":2,"replayed":true,"outcome":"completed","kind":"agent","key":"46441af2dfdb25124a26107aa768a64d","from":"46441af2dfdb25124a26107aa768a64d"}' AS BLOB), CAST('"b\u0000"' AS BLOB));
INSERT INTO entries VALUES (34, 2, 'agent-start', 3, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597933829Z","seq":3,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597933829Z","seq":3,"replayed":true,"kind":"agent","key":"9a4ba801ebd749ab47c217ce9c672abd"}' AS BLOB), NULL);
INSERT INTO entries VALUES (35, 2, 'agent-end', 3, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.59793479Z","seq":3,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.59793479Z","seq":3,"replayed":true,"outcome":"completed","kind":"agent","key":"9a4ba801ebd749ab47c217ce9c672abd","from":"9a4ba801ebd749ab47c217ce9c672abd"}' AS BLOB), CAST('"c\u0000"' AS BLOB));
INSERT INTO entries VALUES (36, 2, 'call', 4, CAST('{"type":"call","time":"2027-01-02T15:27:06.597973132Z","seq":4,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.597973132Z","seq":4,"label":"last","phase":"work","kind":"agent","key":"33fe8e613990144736cbd965888347d7","question":"77db09f9a4c4766005abdefe0701ba72","cause":"9a4ba801ebd749ab47c217ce9c672abd","unlabelled":true}' AS BLOB), CAST('last' AS BLOB));
INSERT INTO entries VALUES (37, 2, 'agent-start', 4, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597996125Z","seq":4,"replayed":true,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.597996125Z","seq":4,"replayed":true,"kind":"agent","key":"33fe8e613990144736cbd965888347d7"}' AS BLOB), NULL);
INSERT INTO entries VALUES (38, 2, 'agent-end', 4, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.597997388Z","seq":4,"replayed":true,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.597997388Z","seq":4,"replayed":true,"outcome":"completed","kind":"agent","key":"33fe8e613990144736cbd965888347d7","from":"33fe8e613990144736cbd965888347d7"}' AS BLOB), CAST('"last"' AS BLOB));
INSERT INTO entries VALUES (39, 2, 'end', 0, CAST('{"type":"end","time":"2027-01-02T15:27:06.598528742Z","stopReason":"completed","agentsStarted":4}' AS BLOB), CAST('{"type":"end","time":"2027-01-02T15:27:06.598528742Z","stopReason":"completed","agentsStarted":4,"options":{"agentsReplayed":4,"cpuTime":793798,"peakMemory":470131}}' AS BLOB), CAST('["a",["b\u0000","c\u0000"],"last"]' AS BLOB));
INSERT INTO entries VALUES (40, 3, 'start', 0, CAST('{"type":"start","runId":"stopped","time":"2027-01-02T15:27:06.599150967Z","meta":{"name":"test","description":""}}' AS BLOB), CAST('{"type":"start","runId":"stopped","time":"2027-01-02T15:27:06.599150967Z","meta":{"name":"test","description":"d"},"options":{}}' AS BLOB), NULL);
INSERT INTO entries VALUES (41, 3, 'script', 0, NULL, CAST('{"type":"script","time":"2027-01-02T15:27:06.599150967Z"}' AS BLOB), CAST('phase(''work'')
const first = await agent(''paid '' + Math.random() + '' '' + Date.now(), {label: ''first''})
log(''so far'')
const rest = await parallel(args.map((word) => () => agent(word + ''\0'')))
return [first[1], rest, await agent(''last'')]' AS BLOB));
INSERT INTO entries VALUES (42, 3, 'args', 0, NULL, CAST('{"type":"args","time":"2027-01-02T15:27:06.599150967Z"}' AS BLOB), CAST('["b","c"]' AS BLOB));
INSERT INTO entries VALUES (43, 3, 'phase', 0, NULL, CAST('{"type":"phase","time":"2027-01-02T15:27:06.599485643Z","title":"work"}' AS BLOB), NULL);
INSERT INTO entries VALUES (44, 3, 'readings', 0, NULL, CAST('{"type":"readings","time":"2027-01-02T15:27:06.599604756Z","readings":{"clock":[[1798903626599,1]]}}' AS BLOB), NULL);
INSERT INTO entries VALUES (45, 3, 'call', 1, CAST('{"type":"call","time":"2027-01-02T15:27:06.599610316Z","seq":1,"label":"first","phase":"work","kind":"agent"}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.599610316Z","seq":1,"label":"first","phase":"work","kind":"agent","key":"272a2f623e8877b75eec532572b64501","question":"5346c1d13646c115b97868200ba0eab1","options":{"label":"first"}}' AS BLOB), CAST('paid 0.935073537549838 1798903626599' AS BLOB));
INSERT INTO entries VALUES (46, 3, 'agent-start', 1, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.599661763Z","seq":1,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.599661763Z","seq":1,"kind":"agent","key":"272a2f623e8877b75eec532572b64501"}' AS BLOB), NULL);
INSERT INTO entries VALUES (47, 3, 'usage', 1, CAST('{"type":"usage","time":"2027-01-02T15:27:06.599664378Z","seq":1,"usage":{"inputTokens":7,"outputTokens":3,"model":"m"}}' AS BLOB), NULL, NULL);
INSERT INTO entries VALUES (48, 3, 'agent-end', 1, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.599936858Z","seq":1,"outcome":"completed","usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.599936858Z","seq":1,"outcome":"completed","usage":{"inputTokens":7,"outputTokens":3,"model":"m"},"kind":"agent","key":"272a2f623e8877b75eec532572b64501"}' AS BLOB), CAST('"paid 0.935073537549838 1798903626599"' AS BLOB));
INSERT INTO entries VALUES (49, 3, 'log', 0, NULL, CAST('{"type":"log","time":"2027-01-02T15:27:06.600175685Z","message":"so far"}' AS BLOB), NULL);
INSERT INTO entries VALUES (50, 3, 'call', 2, CAST('{"type":"call","time":"2027-01-02T15:27:06.600427977Z","seq":2,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.600427977Z","seq":2,"label":"b\u0000","phase":"work","kind":"agent","key":"33a2e52e8117402b4ad8a1220b2dfdc9","question":"df003a34f0955fcef94cd726ce05dfd6","cause":"272a2f623e8877b75eec532572b64501","unlabelled":true}' AS BLOB), x'6200');
INSERT INTO entries VALUES (51, 3, 'call', 3, CAST('{"type":"call","time":"2027-01-02T15:27:06.600434409Z","seq":3,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.600434409Z","seq":3,"label":"c\u0000","phase":"work","kind":"agent","key":"0b51eb725a9bc07ac40a00abfca56b0e","question":"455116774493ceac51b7f6065b594a5f","cause":"272a2f623e8877b75eec532572b64501","unlabelled":true}' AS BLOB), x'6300');
INSERT INTO entries VALUES (52, 3, 'agent-start', 2, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.60046138Z","seq":2,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.60046138Z","seq":2,"kind":"agent","key":"33a2e52e8117402b4ad8a1220b2dfdc9"}' AS BLOB), NULL);
INSERT INTO entries VALUES (53, 3, 'agent-end', 2, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.600467321Z","seq":2,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.600467321Z","seq":2,"outcome":"completed","kind":"agent","key":"33a2e52e8117402b4ad8a1220b2dfdc9"}' AS BLOB), CAST('"b\u0000"' AS BLOB));
INSERT INTO entries VALUES (54, 3, 'agent-start', 3, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.600476308Z","seq":3,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.600476308Z","seq":3,"kind":"agent","key":"0b51eb725a9bc07ac40a00abfca56b0e"}' AS BLOB), NULL);
INSERT INTO entries VALUES (55, 3, 'agent-end', 3, CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.600480605Z","seq":3,"outcome":"completed","kind":"agent"}' AS BLOB), CAST('{"type":"agent-end","time":"2027-01-02T15:27:06.600480605Z","seq":3,"outcome":"completed","kind":"agent","key":"0b51eb725a9bc07ac40a00abfca56b0e"}' AS BLOB), CAST('"c\u0000"' AS BLOB));
INSERT INTO entries VALUES (56, 3, 'call', 4, CAST('{"type":"call","time":"2027-01-02T15:27:06.60093185Z","seq":4,"phase":"work","kind":"agent","unlabelled":true}' AS BLOB), CAST('{"type":"call","time":"2027-01-02T15:27:06.60093185Z","seq":4,"label":"last","phase":"work","kind":"agent","key":"20e7c782f87957c9368b1e606666a65b","question":"77db09f9a4c4766005abdefe0701ba72","cause":"0b51eb725a9bc07ac40a00abfca56b0e","unlabelled":true}' AS BLOB), CAST('last' AS BLOB));
INSERT INTO entries VALUES (57, 3, 'agent-start', 4, CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.60096903Z","seq":4,"kind":"agent"}' AS BLOB), CAST('{"type":"agent-start","time":"2027-01-02T15:27:06.60096903Z","seq":4,"kind":"agent","key":"20e7c782f87957c9368b1e606666a65b"}' AS BLOB), NULL);
INSERT INTO usage VALUES ('e3b0c44298fc1c149afbf4c8996fb924', 1798902000000, 'm', 0, 14, 6, 0, 0);
