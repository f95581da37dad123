-- As for SQLite, whose migration explains the columns.

ALTER TABLE writes ADD COLUMN partly_made BIGINT NOT NULL DEFAULT 0;
ALTER TABLE writes ADD COLUMN closed_in_revision BIGINT NOT NULL DEFAULT -1;

CREATE TABLE approvals (node BIGINT PRIMARY KEY, hook TEXT NOT NULL, text TEXT NOT NULL);

INSERT INTO approvals (node, hook, text)
SELECT node, hook,
    jsonb_build_object('title', as_json(cause) #> '{node,attrs,title}', 'body', as_json(cause) #> '{node,attrs,body}')::text
FROM runs WHERE id IN (
    SELECT max(runs.id) FROM runs JOIN writes ON writes.run = runs.id
    WHERE writes.kind = 'pull_request' AND writes.node = runs.node AND runs.change <> 'event'
    GROUP BY runs.node
);

CREATE TABLE step_records (
    run        BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    attempt    BIGINT NOT NULL,
    follow_up  BIGINT NOT NULL,
    job        BIGINT NOT NULL,
    step       BIGINT NOT NULL,
    round      BIGINT NOT NULL,
    name       TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT NOT NULL,
    exit_code  BIGINT,
    cost       BIGINT,
    tokens     BIGINT,
    session    TEXT,
    summary    TEXT,
    PRIMARY KEY (run, attempt, follow_up, job)
);

ALTER TABLE runs
    ADD COLUMN step_report TEXT,
    ADD COLUMN repeats BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN step_memo TEXT,
    ADD COLUMN uses_workspace BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN wait TEXT,
    ADD COLUMN waiting TEXT,
    ADD COLUMN probes BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN spending BIGINT NOT NULL DEFAULT 0;

UPDATE runs SET uses_workspace = 1 WHERE (live = 1 OR state = 'queued') AND as_json(steps) ->> 'workspace' IS NOT NULL;
UPDATE runs SET waiting = CASE WHEN awaits IS NOT NULL THEN 'condition' WHEN held = 1 THEN 'usage_limit' ELSE 'service' END
WHERE awaits IS NOT NULL OR waits_for IS NOT NULL;
UPDATE runs SET wait = jsonb_build_object('cause', waiting, 'reason', coalesce(awaits, waits_for), 'tries', waits,
    'since', coalesce(held_since, least(due_at, millis(now()))), 'deadline', NULL)::text
WHERE waiting IS NOT NULL;
UPDATE runs SET probes = 1 WHERE id IN (SELECT trying FROM holds);
UPDATE runs SET spending = CASE WHEN charged > 0 OR (has_cost = 1 AND held = 0) THEN 2 WHEN step > 1 THEN 1 ELSE 0 END
WHERE state = 'running' OR silent = 1 OR (state = 'queued' AND waiting IS NOT NULL);

DROP INDEX runs_awaiting;
CREATE INDEX runs_awaiting ON runs (id) WHERE waiting = 'condition';
ALTER TABLE runs
    DROP COLUMN awaits, DROP COLUMN waits_for, DROP COLUMN waits, DROP COLUMN held, DROP COLUMN held_since,
    DROP COLUMN has_cost;

ALTER TABLE charges ADD COLUMN provisional BIGINT NOT NULL DEFAULT 0;
UPDATE charges SET provisional = 1
WHERE assumed > 0 AND EXISTS (SELECT 1 FROM runs WHERE id = charges.run AND silent = 1 AND started_at <= charges.at);
CREATE INDEX charges_provisional ON charges (run) WHERE provisional = 1;
CREATE INDEX charges_reported ON charges (hook) WHERE reported > 0;

UPDATE runs SET ticket_copy = (
    SELECT '{"id":' || to_json(nodes.id) || ',"type":' || to_json(nodes.type) || ',"attrs":' || nodes.attrs || '}'
    FROM nodes WHERE ref = runs.ticket
) WHERE ticket IS NOT NULL AND ticket_copy IS NULL;

ALTER TABLE memos ADD COLUMN used_at BIGINT NOT NULL DEFAULT 0;
UPDATE memos SET used_at = millis(now());

ALTER TABLE runs
    DROP CONSTRAINT runs_state_check,
    ADD CONSTRAINT runs_state_check CHECK (state IN
        ('queued', 'running', 'succeeded', 'failed', 'timed_out', 'cancelled', 'lost', 'skipped', 'asked', 'unchanged')),
    ADD COLUMN question TEXT,
    ADD COLUMN no_change TEXT,
    ADD COLUMN has_status BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET has_status = 1 WHERE status_due IS NOT NULL;

ALTER TABLE writes ADD COLUMN pending BIGINT NOT NULL DEFAULT 0, ADD COLUMN hook TEXT;
-- As JSON: the repository that a write to a code host is for, unless that is its node's own.
ALTER TABLE writes ADD COLUMN elsewhere TEXT;
-- The key of that repository's scope, in which `remote_key` then is.
ALTER TABLE writes ADD COLUMN scope TEXT;
UPDATE writes SET hook = (SELECT hook FROM runs WHERE id = writes.run);

CREATE TABLE feedback (
    ticket  BIGINT NOT NULL,
    piece   TEXT NOT NULL,
    session TEXT NOT NULL,
    run     BIGINT NOT NULL,
    origin  TEXT NOT NULL,
    PRIMARY KEY (ticket, piece, session)
);

CREATE TABLE takeovers (ticket BIGINT PRIMARY KEY);
