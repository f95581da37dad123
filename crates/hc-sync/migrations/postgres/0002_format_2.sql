-- As for SQLite, whose migration explains the columns.

ALTER TABLE nodes ADD COLUMN fingerprint TEXT;
UPDATE nodes SET fingerprint = (as_json(attrs) ->> 'created_at') || ' ' || coalesce(as_json(attrs) ->> 'author', '')
    WHERE scope IN (SELECT id FROM scopes WHERE key LIKE 'github:%' OR key LIKE 'github-comments:%');
CREATE INDEX nodes_by_fingerprint ON nodes (fingerprint) WHERE fingerprint IS NOT NULL;

ALTER TABLE scopes ADD COLUMN missing BIGINT;
ALTER TABLE scopes ADD COLUMN missing_of BIGINT;

ALTER TABLE runs ADD COLUMN rerun_of BIGINT;
ALTER TABLE runs ADD COLUMN rerun_as BIGINT;

ALTER TABLE runs ADD COLUMN end_reported BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET end_reported = 1 WHERE silent = 1;

UPDATE runs SET live = 0 WHERE silent > 0 AND stop = 'cancelled';

ALTER TABLE runs ADD COLUMN hit_limit BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET hit_limit = 1 WHERE state = 'skipped' AND reason LIKE 'limit reached%';
