-- Two more states. SQLite has no statement that changes a CHECK, and this is its documented way to loosen one.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, '''lost'', ''skipped''))', '''lost'', ''skipped'', ''asked'', ''unchanged''))')
WHERE type = 'table' AND name = 'runs';
PRAGMA writable_schema = RESET;

-- 1 if a write failed after one of its requests had succeeded.
ALTER TABLE writes ADD COLUMN partly_made INTEGER NOT NULL DEFAULT 0;
-- The revision of its pull request's node in which that was last found closed.
ALTER TABLE writes ADD COLUMN closed_in_revision INTEGER NOT NULL DEFAULT -1;

-- The text of a ticket that later runs get, whatever the tracker has by then.
CREATE TABLE approvals (
    node INTEGER PRIMARY KEY,
    hook TEXT NOT NULL,                      -- whose `by` a later editor must pass
    text TEXT NOT NULL                       -- an object of attrs
) STRICT;

-- A ticket that has a pull request keeps the text of the latest run that pushed to that.
INSERT INTO approvals (node, hook, text)
SELECT node, hook, json_object('title', cause -> '$.node.attrs.title', 'body', cause -> '$.node.attrs.body')
FROM runs WHERE id IN (
    SELECT max(runs.id) FROM runs JOIN writes ON writes.run = runs.id
    WHERE writes.kind = 'pull_request' AND writes.node = runs.node AND runs.change <> 'event'
    GROUP BY runs.node
);

-- One row for each time that a step has run.
CREATE TABLE step_records (
    run        INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    attempt    INTEGER NOT NULL,
    follow_up  INTEGER NOT NULL,             -- 1 for a step of the follow-up
    job        INTEGER NOT NULL,             -- the run's `jobs` at that time
    step       INTEGER NOT NULL,
    round      INTEGER NOT NULL,
    name       TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER NOT NULL,
    exit_code  INTEGER,
    cost       INTEGER,                      -- in billionths of a dollar
    tokens     INTEGER,
    session    TEXT,
    summary    TEXT,
    PRIMARY KEY (run, attempt, follow_up, job)
) STRICT;

-- JSON: what its current command has reported.
ALTER TABLE runs ADD COLUMN step_report TEXT;
-- How many times it has gone back to an earlier step.
ALTER TABLE runs ADD COLUMN repeats INTEGER NOT NULL DEFAULT 0;
-- What its worker has noted for later steps, such as which checks have passed.
ALTER TABLE runs ADD COLUMN step_memo TEXT;

-- 1 if its attempt works in its ticket's workspace.
ALTER TABLE runs ADD COLUMN uses_workspace INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET uses_workspace = 1 WHERE (live = 1 OR state = 'queued') AND steps ->> 'workspace' IS NOT NULL;

-- JSON: what it waits for, or waited for until its step was tried again. `waiting` has the cause while it waits.
ALTER TABLE runs ADD COLUMN wait TEXT;
ALTER TABLE runs ADD COLUMN waiting TEXT;
UPDATE runs SET waiting = CASE WHEN awaits IS NOT NULL THEN 'condition' WHEN held = 1 THEN 'usage_limit' ELSE 'service' END
WHERE awaits IS NOT NULL OR waits_for IS NOT NULL;
UPDATE runs SET wait = json_object('cause', waiting, 'reason', coalesce(awaits, waits_for), 'tries', waits,
    'since', coalesce(held_since, min(due_at, unixepoch() * 1000)), 'deadline', NULL)
WHERE waiting IS NOT NULL;
-- 1 if its attempt was the one to try after a hold.
ALTER TABLE runs ADD COLUMN probes INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET probes = 1 WHERE id IN (SELECT trying FROM holds);

-- How well the cost of its ended steps is known: 0 none spent, 1 not reported, 2 reported, 3 unknown.
ALTER TABLE runs ADD COLUMN spending INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET spending = CASE WHEN charged > 0 OR (has_cost = 1 AND held = 0) THEN 2 WHEN step > 1 THEN 1 ELSE 0 END
WHERE state = 'running' OR silent = 1 OR (state = 'queued' AND waiting IS NOT NULL);

DROP INDEX runs_awaiting;
CREATE INDEX runs_awaiting ON runs (id) WHERE waiting = 'condition';
ALTER TABLE runs DROP COLUMN awaits;
ALTER TABLE runs DROP COLUMN waits_for;
ALTER TABLE runs DROP COLUMN waits;
ALTER TABLE runs DROP COLUMN held;
ALTER TABLE runs DROP COLUMN held_since;
ALTER TABLE runs DROP COLUMN has_cost;

-- 1 for what is assumed while a run's worker is silent, and taken back if it returns.
ALTER TABLE charges ADD COLUMN provisional INTEGER NOT NULL DEFAULT 0;
UPDATE charges SET provisional = 1
WHERE assumed > 0 AND EXISTS (SELECT 1 FROM runs WHERE id = charges.run AND silent = 1 AND started_at <= charges.at);
CREATE INDEX charges_provisional ON charges (run) WHERE provisional = 1;
CREATE INDEX charges_reported ON charges (hook) WHERE reported > 0;

-- A run from format 1 has no copy of its ticket, and gets the ticket as it is now.
UPDATE runs SET ticket_copy = (
    SELECT json_object('id', nodes.id, 'type', nodes.type, 'attrs', json(nodes.attrs)) FROM nodes WHERE ref = runs.ticket
) WHERE ticket IS NOT NULL AND ticket_copy IS NULL;

-- When a provider last wrote or read it, to the day. 0 for a memo of the store's own, which is never pruned.
ALTER TABLE memos ADD COLUMN used_at INTEGER NOT NULL DEFAULT 0;
UPDATE memos SET used_at = unixepoch() * 1000;

-- What a command has reported, by which its run has ended as `asked` or `unchanged`.
ALTER TABLE runs ADD COLUMN question TEXT;
ALTER TABLE runs ADD COLUMN no_change TEXT;
-- 1 if it has a status comment. `status_due` now also counts for its pending writes.
ALTER TABLE runs ADD COLUMN has_status INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET has_status = 1 WHERE status_due IS NOT NULL;

-- 1 while it is left to be made after its run's end.
ALTER TABLE writes ADD COLUMN pending INTEGER NOT NULL DEFAULT 0;
-- That of its run, which may be pruned first.
ALTER TABLE writes ADD COLUMN hook TEXT;
-- As JSON: the repository that a write to a code host is for, unless that is its node's own.
ALTER TABLE writes ADD COLUMN elsewhere TEXT;
-- The key of that repository's scope, in which `remote_key` then is.
ALTER TABLE writes ADD COLUMN scope TEXT;
UPDATE writes SET hook = (SELECT hook FROM runs WHERE id = writes.run);

-- What people have said on a ticket, as far as a session has been given it.
CREATE TABLE feedback (
    ticket  INTEGER NOT NULL,
    piece   TEXT NOT NULL,
    session TEXT NOT NULL,                   -- '' for a command that has none
    run     INTEGER NOT NULL,
    origin  TEXT NOT NULL,                   -- the engine's own note of where to answer
    PRIMARY KEY (ticket, piece, session)
) STRICT;

-- The tickets in whose workspace a person works. Each has a lock of its own while that is so.
CREATE TABLE takeovers (ticket INTEGER PRIMARY KEY) STRICT;

-- 1 once a person has taken it off the list of what needs them.
ALTER TABLE runs ADD COLUMN dismissed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN follow_up_failed INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET follow_up_failed = 1 WHERE state = 'succeeded' AND reason LIKE '%on_success failed:%';
CREATE INDEX runs_with_failed_follow_up ON runs (finished_at) WHERE follow_up_failed = 1;

-- What a run has changed in its workspace, as the engine's JSON.
CREATE TABLE kept_changes (
    run  INTEGER PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    json TEXT NOT NULL
) STRICT;

-- What has come of each ticket that was worked on. No row is ever pruned.
CREATE TABLE scorecards (
    week             INTEGER NOT NULL,           -- the Monday before `began_at`, in UTC
    hook             TEXT NOT NULL,
    repository       TEXT NOT NULL,
    agent            TEXT NOT NULL,
    ticket           INTEGER NOT NULL UNIQUE,
    began_at         INTEGER NOT NULL,
    is_placed        INTEGER NOT NULL DEFAULT 0, -- 1 once its repository has been looked up
    outcome          TEXT,                       -- of its latest run
    cost             INTEGER NOT NULL,           -- in billionths of a dollar
    opened           INTEGER NOT NULL DEFAULT 0, -- these four count its pull requests
    merged           INTEGER NOT NULL DEFAULT 0,
    rejected         INTEGER NOT NULL DEFAULT 0,
    unedited         INTEGER NOT NULL DEFAULT 0,
    seconds_to_merge INTEGER,
    PRIMARY KEY (week, hook, repository, agent, ticket)
) STRICT, WITHOUT ROWID;
CREATE INDEX scorecards_unplaced ON scorecards (ticket) WHERE is_placed = 0;

-- The heads that a ticket's branch has had, until it is merged.
CREATE TABLE commits (
    ticket    INTEGER NOT NULL,
    sha       TEXT NOT NULL,
    by_person INTEGER NOT NULL,
    PRIMARY KEY (ticket, sha)
) STRICT;

-- What its pull request was last counted as, `open`, `merged` or `rejected`, and at which revision of its node.
ALTER TABLE writes ADD COLUMN fate TEXT;
ALTER TABLE writes ADD COLUMN counted_revision INTEGER NOT NULL DEFAULT -1;
CREATE INDEX writes_unmerged ON writes (fate) WHERE kind = 'pull_request' AND fate IS DISTINCT FROM 'merged';

-- The tickets so far: from their runs, and from pull requests whose runs have been pruned.
INSERT INTO scorecards (week, hook, repository, agent, ticket, began_at, outcome, cost)
WITH spent AS (SELECT run, sum(reported + assumed) AS cost FROM charges GROUP BY run),
worked AS (
    SELECT id, coalesce(ticket, node) AS ticket, spent.cost, queued_at, session, state
    FROM runs LEFT JOIN spent ON spent.run = runs.id
    WHERE coalesce(ticket, node) <> 0 AND state <> 'skipped' AND attempt > 0
      AND (session IS NOT NULL OR pull_request IS NOT NULL OR spent.cost IS NOT NULL OR steps ->> 'workspace' IS NOT NULL)
),
tickets AS (
    SELECT ticket, min(queued_at) AS began_at, coalesce(sum(cost), 0) AS cost, min(id) AS first_run,
        max(id) FILTER (WHERE session LIKE '%:%') AS latest_session,
        max(id) FILTER (WHERE state NOT IN ('queued', 'running')) AS latest_end
    FROM worked GROUP BY ticket
)
SELECT began_at - (began_at + 259200000) % 604800000, (SELECT hook FROM runs WHERE id = first_run), '',
    coalesce((SELECT substr(session, 1, instr(session, ':') - 1) FROM runs WHERE id = latest_session), ''),
    ticket, began_at, (SELECT state FROM runs WHERE id = latest_end), cost
FROM tickets;
INSERT INTO scorecards (week, hook, repository, agent, ticket, began_at, outcome, cost)
SELECT min(created_at) - (min(created_at) + 259200000) % 604800000, '', '', '', node, min(created_at), 'succeeded', 0
FROM writes WHERE kind = 'pull_request' AND was_there = 0 AND remote_key IS NOT NULL
    AND node NOT IN (SELECT ticket FROM scorecards)
GROUP BY node;
