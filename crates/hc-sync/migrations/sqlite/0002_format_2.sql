-- What stays the same when a node is moved to another scope, as a transferred issue is.
ALTER TABLE nodes ADD COLUMN fingerprint TEXT;
UPDATE nodes SET fingerprint = (attrs ->> 'created_at') || ' ' || coalesce(attrs ->> 'author', '')
    WHERE scope IN (SELECT id FROM scopes WHERE key LIKE 'github:%' OR key LIKE 'github-comments:%');
CREATE INDEX nodes_by_fingerprint ON nodes (fingerprint) WHERE fingerprint IS NOT NULL;

-- Both are set while a mass deletion is refused: how many nodes a pass lacked, and of how many.
ALTER TABLE scopes ADD COLUMN missing INTEGER;
ALTER TABLE scopes ADD COLUMN missing_of INTEGER;

-- The run that this one repeats, and the latest run that repeats this one.
ALTER TABLE runs ADD COLUMN rerun_of INTEGER;
ALTER TABLE runs ADD COLUMN rerun_as INTEGER;

-- 1 once its end event is in the stream. A lost run can come back to life, and must not get a second.
ALTER TABLE runs ADD COLUMN end_reported INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET end_reported = 1 WHERE silent = 1;

-- A run in doubt that was cancelled stands in no other run's way.
UPDATE runs SET live = 0 WHERE silent > 0 AND stop = 'cancelled';

-- 1 if it was skipped for its `limit`.
ALTER TABLE runs ADD COLUMN hit_limit INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET hit_limit = 1 WHERE state = 'skipped' AND reason LIKE 'limit reached%';
