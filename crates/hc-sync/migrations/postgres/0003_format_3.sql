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

-- 1 once a person has taken it off the list of what needs them.
ALTER TABLE runs ADD COLUMN dismissed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN follow_up_failed BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET follow_up_failed = 1 WHERE state = 'succeeded' AND reason LIKE '%on_success failed:%';
CREATE INDEX runs_with_failed_follow_up ON runs (finished_at) WHERE follow_up_failed = 1;

-- What a run has changed in its workspace, as the engine's JSON.
CREATE TABLE kept_changes (
    run  BIGINT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    json TEXT NOT NULL
);

-- What has come of each ticket that was worked on. No row is ever pruned.
CREATE TABLE scorecards (
    week             BIGINT NOT NULL,           -- the Monday before `began_at`, in UTC
    hook             TEXT NOT NULL,
    repository       TEXT NOT NULL,
    agent            TEXT NOT NULL,
    ticket           BIGINT NOT NULL UNIQUE,
    began_at         BIGINT NOT NULL,
    is_placed        BIGINT NOT NULL DEFAULT 0, -- 1 once its repository has been looked up
    outcome          TEXT,                      -- of its latest run
    cost             BIGINT NOT NULL,           -- in billionths of a dollar
    opened           BIGINT NOT NULL DEFAULT 0, -- these four count its pull requests
    merged           BIGINT NOT NULL DEFAULT 0,
    rejected         BIGINT NOT NULL DEFAULT 0,
    unedited         BIGINT NOT NULL DEFAULT 0,
    seconds_to_merge BIGINT,
    PRIMARY KEY (week, hook, repository, agent, ticket)
);
CREATE INDEX scorecards_unplaced ON scorecards (ticket) WHERE is_placed = 0;

-- The heads that a ticket's branch has had, until it is merged.
CREATE TABLE commits (
    ticket    BIGINT NOT NULL,
    sha       TEXT NOT NULL,
    by_person BIGINT NOT NULL,
    PRIMARY KEY (ticket, sha)
);

-- What its pull request was last counted as, `open`, `merged` or `rejected`, and at which revision of its node.
ALTER TABLE writes ADD COLUMN fate TEXT;
ALTER TABLE writes ADD COLUMN counted_revision BIGINT NOT NULL DEFAULT -1;
CREATE INDEX writes_unmerged ON writes (fate) WHERE kind = 'pull_request' AND fate IS DISTINCT FROM 'merged';

-- The tickets so far: from their runs, and from pull requests whose runs have been pruned.
INSERT INTO scorecards (week, hook, repository, agent, ticket, began_at, outcome, cost)
WITH spent AS (SELECT run, sum(reported + assumed) AS cost FROM charges GROUP BY run),
worked AS (
    SELECT id, coalesce(ticket, node) AS ticket, spent.cost, queued_at, session, state
    FROM runs LEFT JOIN spent ON spent.run = runs.id
    WHERE coalesce(ticket, node) <> 0 AND state <> 'skipped' AND attempt > 0
      AND (session IS NOT NULL OR pull_request IS NOT NULL OR spent.cost IS NOT NULL OR as_json(steps) ->> 'workspace' IS NOT NULL)
),
tickets AS (
    SELECT ticket, min(queued_at) AS began_at, coalesce(sum(cost), 0) AS cost, min(id) AS first_run,
        max(id) FILTER (WHERE session LIKE '%:%') AS latest_session,
        max(id) FILTER (WHERE state NOT IN ('queued', 'running')) AS latest_end
    FROM worked GROUP BY ticket
)
SELECT began_at - (began_at + 259200000) % 604800000, (SELECT hook FROM runs WHERE id = first_run), '',
    coalesce((SELECT split_part(session, ':', 1) FROM runs WHERE id = latest_session), ''),
    ticket, began_at, (SELECT state FROM runs WHERE id = latest_end), cost
FROM tickets;
INSERT INTO scorecards (week, hook, repository, agent, ticket, began_at, outcome, cost)
SELECT min(created_at) - (min(created_at) + 259200000) % 604800000, '', '', '', node, min(created_at), 'succeeded', 0
FROM writes WHERE kind = 'pull_request' AND was_there = 0 AND remote_key IS NOT NULL
    AND node NOT IN (SELECT ticket FROM scorecards)
GROUP BY node;
