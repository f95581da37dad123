-- As for SQLite, whose migration explains the columns.

ALTER TABLE nodes ADD COLUMN fingerprint TEXT;
UPDATE nodes SET fingerprint = (as_json(attrs) ->> 'created_at') || ' ' || coalesce(as_json(attrs) ->> 'author', '')
    WHERE scope IN (SELECT id FROM scopes WHERE key LIKE 'github:%' OR key LIKE 'github-comments:%');
CREATE INDEX nodes_by_fingerprint ON nodes (fingerprint) WHERE fingerprint IS NOT NULL;

ALTER TABLE scopes ADD COLUMN missing BIGINT;
ALTER TABLE scopes ADD COLUMN missing_of BIGINT;

-- 1 for a node that each pass asks about, since it can change without a trace in any listing.
ALTER TABLE nodes ADD COLUMN followed BIGINT;
CREATE INDEX nodes_followed ON nodes (scope) WHERE followed = 1;
-- The settings under which a scope's nodes were last completed with such attrs.
ALTER TABLE scopes ADD COLUMN following TEXT NOT NULL DEFAULT '';
-- When it was last read to the end, and when it last had a change or a webhook.
ALTER TABLE scopes ADD COLUMN polled_at BIGINT;
ALTER TABLE scopes ADD COLUMN active_at BIGINT;

ALTER TABLE runs
    ADD COLUMN rerun_of BIGINT,
    ADD COLUMN rerun_as BIGINT,
    ADD COLUMN end_reported BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN hit_limit BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN refused BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN ticket BIGINT,
    ADD COLUMN ticket_id TEXT,
    ADD COLUMN started_by TEXT,
    ADD COLUMN step BIGINT,
    ADD COLUMN follow_up_step BIGINT,
    ADD COLUMN step_name TEXT,
    ADD COLUMN has_on_cancel BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN jobs BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN spent_ms BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN waits_for TEXT,
    ADD COLUMN awaits TEXT,
    ADD COLUMN waits BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN site TEXT,
    ADD COLUMN report_offset BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN progress TEXT,
    ADD COLUMN error TEXT,
    ADD COLUMN session TEXT,
    ADD COLUMN cost BIGINT,
    ADD COLUMN has_cost BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN max_cost BIGINT,
    ADD COLUMN charged BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN reserves BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN held BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN held_since BIGINT,
    ADD COLUMN rank BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN tokens BIGINT,
    ADD COLUMN retry_at BIGINT,
    ADD COLUMN pull_request TEXT,
    ADD COLUMN status_due BIGINT,
    ADD COLUMN status_at BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN summary TEXT,
    ADD COLUMN output TEXT,
    ADD COLUMN steps TEXT,
    ADD COLUMN ticket_copy TEXT,
    DROP CONSTRAINT runs_change_check,
    ADD CHECK (change IN ('created', 'updated', 'deleted', 'manual', 'schedule', 'event')),
    DROP CONSTRAINT runs_check2,
    ADD CHECK (state NOT IN ('queued', 'skipped') OR live = 0);

CREATE INDEX runs_by_ticket ON runs (ticket, hook, id) WHERE ticket IS NOT NULL;
CREATE INDEX runs_unfinished_by_ticket ON runs (coalesce(ticket, node), hook, id) WHERE finished_at IS NULL;
CREATE INDEX runs_with_session ON runs (coalesce(ticket, node), id) WHERE session IS NOT NULL;
CREATE INDEX runs_with_status_due ON runs (status_at) WHERE status_due > 0;

UPDATE runs SET end_reported = 1 WHERE silent = 1;
UPDATE runs SET live = 0 WHERE silent > 0 AND stop = 'cancelled';
UPDATE runs SET hit_limit = 1 WHERE state = 'skipped' AND reason LIKE 'limit reached%';
UPDATE runs SET refused = 1 WHERE state = 'skipped' AND reason LIKE '`by` refused it%';
UPDATE runs SET (ticket, ticket_id) = (
    SELECT ref, nodes.id FROM edges JOIN nodes ON nodes.id = edges.target
    WHERE edges.source = runs.node AND edges.type LIKE '%.COMMENT!_ON' ESCAPE '!' ORDER BY ref DESC LIMIT 1
) WHERE tally IS NOT NULL;

CREATE TABLE writes (
    id         BIGSERIAL PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    marker     TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    run        BIGINT NOT NULL,
    node       BIGINT NOT NULL,
    started_by TEXT,
    login      TEXT,
    created_at BIGINT NOT NULL,
    sent_at    BIGINT,
    sends      BIGINT NOT NULL DEFAULT 0,
    done_at    BIGINT,
    remote_key TEXT,
    url        TEXT,
    was_there  BIGINT NOT NULL DEFAULT 0,
    content    TEXT NOT NULL
);
CREATE INDEX writes_by_node ON writes (node, id);
CREATE INDEX writes_by_run ON writes (run);
CREATE INDEX writes_by_time ON writes (created_at);
CREATE INDEX writes_by_remote_key ON writes (remote_key) WHERE kind = 'pull_request';
CREATE INDEX writes_of_pull_requests ON writes (node) WHERE kind = 'pull_request';
CREATE INDEX runs_awaiting ON runs (id) WHERE awaits IS NOT NULL;

CREATE INDEX runs_reserving ON runs (hook) WHERE reserves = 1;
CREATE INDEX runs_begun ON runs (hook, id) WHERE state = 'queued' AND attempt > 0;
CREATE INDEX runs_by_rank ON runs (hook, rank, id) WHERE state = 'queued';

CREATE TABLE charges (
    at       BIGINT NOT NULL,
    run      BIGINT NOT NULL,
    hook     TEXT NOT NULL,
    ticket   TEXT,
    reported BIGINT NOT NULL,
    assumed  BIGINT NOT NULL
);
CREATE INDEX charges_by_time ON charges (at, hook, reported, assumed, run);
CREATE INDEX charges_by_ticket ON charges (ticket);

CREATE TABLE pauses (hook TEXT PRIMARY KEY);

CREATE TABLE holds (
    hook      TEXT PRIMARY KEY,
    reason    TEXT NOT NULL,
    until_at  BIGINT NOT NULL,
    step      BIGINT NOT NULL,
    trying    BIGINT,
    clears_at BIGINT
);

CREATE TABLE schedules (name TEXT PRIMARY KEY, fired_at BIGINT NOT NULL);

ALTER TABLE health ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;
ALTER TABLE health ADD COLUMN requests_left BIGINT;
ALTER TABLE health ADD COLUMN oldest_poll_at BIGINT;

-- For the runs that need a person.
CREATE INDEX runs_not_repeated ON runs (state, finished_at)
    WHERE rerun_as IS NULL AND (state IN ('failed', 'timed_out', 'lost') OR refused = 1);
