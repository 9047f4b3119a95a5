-- Format 2 adds what lists are narrowed by, and the ledger. It fills them from what format 1 holds.

ALTER TABLE runs ADD COLUMN name BLOB NOT NULL DEFAULT x'';     -- in one case, for searches
ALTER TABLE runs ADD COLUMN state TEXT NOT NULL DEFAULT '';     -- as its last owner left it
ALTER TABLE runs ADD COLUMN asking INTEGER NOT NULL DEFAULT 0;  -- open questions

CREATE INDEX runs_latest_open ON runs (tenant, started) WHERE listed AND NOT ended;

UPDATE runs SET
	name = corral_fold(coalesce(CAST(record AS TEXT) ->> 'name', '')),
	state = coalesce(CAST(record AS TEXT) ->> 'state', ''),
	asking = coalesce(CAST(record AS TEXT) ->> 'openQuestions', 0)
WHERE json_valid(CAST(record AS TEXT));

-- What each tenant has spent, which outlives its runs.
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

-- A run that was imported from files has no usage entries, but has sums at its agents' ends.
INSERT INTO usage (tenant, hour, model, input, output, cached, cost)
SELECT tenant, unixepoch(entry ->> 'time') / 3600 * 3600000, coalesce(entry ->> '$.usage.model', ''),
	sum(entry ->> '$.usage.inputTokens'), sum(entry ->> '$.usage.outputTokens'),
	sum(coalesce(entry ->> '$.usage.cachedTokens', 0)), sum(CAST(round(coalesce(entry ->> '$.usage.costUsd', 0) * 1e9) AS INTEGER))
FROM (
	SELECT tenant, CAST(head AS TEXT) AS entry FROM entries JOIN runs ON n = run
	WHERE type = 'usage' OR type = 'agent-end' AND run NOT IN (SELECT run FROM entries WHERE type = 'usage')
)
WHERE CASE WHEN json_valid(entry) THEN entry -> 'usage' IS NOT NULL AND entry -> 'replayed' IS NULL END
GROUP BY 1, 2, 3;
