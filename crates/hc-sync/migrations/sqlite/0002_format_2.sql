-- What stays the same when a node is moved to another scope, as a transferred issue is.
ALTER TABLE nodes ADD COLUMN fingerprint TEXT;
UPDATE nodes SET fingerprint = (attrs ->> 'created_at') || ' ' || coalesce(attrs ->> 'author', '')
    WHERE scope IN (SELECT id FROM scopes WHERE key LIKE 'github:%' OR key LIKE 'github-comments:%');
CREATE INDEX nodes_by_fingerprint ON nodes (fingerprint) WHERE fingerprint IS NOT NULL;

-- Both are set while a mass deletion is refused: how many nodes a pass lacked, and of how many.
ALTER TABLE scopes ADD COLUMN missing INTEGER;
ALTER TABLE scopes ADD COLUMN missing_of INTEGER;

-- 1 for a node that each pass asks about, since it can change without a trace in any listing.
ALTER TABLE nodes ADD COLUMN followed INTEGER;
CREATE INDEX nodes_followed ON nodes (scope) WHERE followed = 1;
-- The settings under which a scope's nodes were last completed with such attrs.
ALTER TABLE scopes ADD COLUMN following TEXT NOT NULL DEFAULT '';
-- When it was last read to the end, and when it last had a change or a webhook.
ALTER TABLE scopes ADD COLUMN polled_at INTEGER;
ALTER TABLE scopes ADD COLUMN active_at INTEGER;

-- A cancelled run may now have a follow-up. SQLite can change a CHECK only by making the table anew.
CREATE TABLE new_runs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    hook        TEXT NOT NULL,
    node        INTEGER NOT NULL,            -- 0 for a run on no node
    node_id     TEXT,
    tally       TEXT,                        -- what `limit` counts it against, if not its node
    source      TEXT,
    change      TEXT NOT NULL CHECK (change IN ('created', 'updated', 'deleted', 'manual', 'schedule', 'event')),
    change_id   INTEGER,                     -- NULL if a person asked for the run
    state       TEXT NOT NULL CHECK (state IN
                    ('queued', 'running', 'succeeded', 'failed', 'timed_out', 'cancelled', 'lost', 'skipped')),
    live        INTEGER NOT NULL DEFAULT 0,  -- 1 while its command or its follow-up needs a supervisor
    holder      TEXT,                        -- the worker that supervises it, or that has reserved it
    worker      TEXT,                        -- the machine and process that last did, for people
    silent      INTEGER NOT NULL DEFAULT 0,  -- its holder's lease ran out: 1 in an attempt, 2 in its follow-up
    stop        TEXT CHECK (stop IN ('cancelled', 'timed_out')),
    reason      TEXT,
    attempt     INTEGER NOT NULL DEFAULT 0,
    pid         INTEGER,
    exit_code   INTEGER,
    queued_at   INTEGER NOT NULL,
    due_at      INTEGER NOT NULL,
    started_at  INTEGER,
    finished_at INTEGER,
    rerun_of INTEGER,                        -- the run that this one repeats
    rerun_as INTEGER,                        -- the latest run that repeats this one
    end_reported INTEGER NOT NULL DEFAULT 0, -- 1 once its end event is in the stream
    hit_limit INTEGER NOT NULL DEFAULT 0,    -- 1 if it was skipped for its `limit`
    refused INTEGER NOT NULL DEFAULT 0,      -- 1 if it was skipped for who asked for it
    ticket INTEGER,                          -- the node that the work is about, if that is not its own
    ticket_id TEXT,
    started_by TEXT,                         -- JSON: whose change queued it
    step INTEGER,                            -- of its attempt; NULL if it is one command
    follow_up_step INTEGER,
    step_name TEXT,
    has_on_cancel INTEGER NOT NULL DEFAULT 0,
    jobs INTEGER NOT NULL DEFAULT 0,         -- how many times a step has ended or been postponed
    spent_ms INTEGER NOT NULL DEFAULT 0,     -- of its timeout, by earlier steps
    waits_for TEXT,                          -- why its step is postponed
    waits INTEGER NOT NULL DEFAULT 0,        -- how often in a row it has been
    awaits TEXT,                             -- why it may not begin, while a condition holds it back
    site TEXT,                               -- the only machine that may go on with it
    report_offset INTEGER NOT NULL DEFAULT 0, -- how much of its command's reports is stored
    progress TEXT,
    error TEXT,
    session TEXT,
    cost INTEGER,                            -- in billionths of a dollar
    has_cost INTEGER NOT NULL DEFAULT 0,     -- 1 if it has reported a cost since its allowance was reserved
    max_cost INTEGER,                        -- of its attempt
    charged INTEGER NOT NULL DEFAULT 0,      -- to that attempt
    reserves INTEGER NOT NULL DEFAULT 0,     -- 1 while the rest of that counts against the budgets
    held INTEGER NOT NULL DEFAULT 0,         -- 1 if its latest postponement held its whole hook
    held_since INTEGER,                      -- when its attempt first met a hold
    rank INTEGER NOT NULL DEFAULT 0,         -- lower goes first
    tokens INTEGER,
    retry_at INTEGER,
    pull_request TEXT,                       -- its URL
    status_due INTEGER,                      -- changes that its status comment lacks; NULL if it has none
    status_at INTEGER NOT NULL DEFAULT 0,    -- when that comment may next be written
    summary TEXT,
    output TEXT,                             -- JSON
    steps TEXT,                              -- the steps that it, or its follow-up, began with
    ticket_copy TEXT,                        -- JSON: its ticket as it stood
    cause       TEXT NOT NULL,               -- its own copy of the change
    CHECK ((finished_at IS NULL) = (state IN ('queued', 'running'))),
    CHECK (state <> 'running' OR live = 1),
    CHECK (state NOT IN ('queued', 'skipped') OR live = 0),
    CHECK (state <> 'skipped' OR reason IS NOT NULL)
) STRICT;
INSERT INTO new_runs (id, hook, node, node_id, tally, source, change, change_id, state, live, holder, worker, silent, stop, reason,
    attempt, pid, exit_code, queued_at, due_at, started_at, finished_at, cause)
SELECT id, hook, node, node_id, tally, source, change, change_id, state, live, holder, worker, silent, stop, reason,
    attempt, pid, exit_code, queued_at, due_at, started_at, finished_at, cause FROM runs;
-- So that the number of a run that was pruned is not used again.
DELETE FROM sqlite_sequence WHERE name = 'new_runs';
UPDATE sqlite_sequence SET name = 'new_runs' WHERE name = 'runs';
DROP TABLE runs;
ALTER TABLE new_runs RENAME TO runs;

CREATE UNIQUE INDEX runs_one_at_a_time ON runs (hook, node) WHERE live = 1 AND stop IS NULL;
CREATE INDEX runs_live ON runs (hook, node) WHERE live = 1;
-- With these three, queueing and claiming read none of a node's old runs.
CREATE INDEX runs_unfinished ON runs (node, hook, id) WHERE finished_at IS NULL;
CREATE INDEX runs_by_start ON runs (node, hook, coalesce(started_at, queued_at));
CREATE INDEX runs_by_tally ON runs (tally, hook, coalesce(started_at, queued_at)) WHERE tally IS NOT NULL;
CREATE INDEX runs_by_state ON runs (state, hook, id);
CREATE INDEX runs_by_node ON runs (node, hook, id);
CREATE INDEX runs_by_change ON runs (change_id);
CREATE INDEX runs_by_end ON runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX runs_by_holder ON runs (holder) WHERE holder IS NOT NULL;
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

-- What hardcopy has written to a tracker, or means to. A row is stored before its request is sent.
CREATE TABLE writes (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL UNIQUE,       -- the same whenever the same write is tried again
    marker     TEXT NOT NULL UNIQUE,       -- random, and sent with it
    kind       TEXT NOT NULL,
    run        INTEGER NOT NULL,
    node       INTEGER NOT NULL,           -- what it is written to; for a pull request, its ticket
    started_by TEXT,
    login      TEXT,                       -- whose token wrote it
    created_at INTEGER NOT NULL,
    sent_at    INTEGER,                    -- set while it is in doubt
    sends      INTEGER NOT NULL DEFAULT 0, -- how often it has been in doubt
    done_at    INTEGER,
    remote_key TEXT,                       -- of the comment or pull request that it made
    url        TEXT,
    was_there  INTEGER NOT NULL DEFAULT 0,
    content    TEXT NOT NULL
) STRICT;
CREATE INDEX writes_by_node ON writes (node, id);
CREATE INDEX writes_by_run ON writes (run);
CREATE INDEX writes_by_time ON writes (created_at);
CREATE INDEX writes_by_remote_key ON writes (remote_key) WHERE kind = 'pull_request';
CREATE INDEX writes_of_pull_requests ON writes (node) WHERE kind = 'pull_request';
CREATE INDEX runs_awaiting ON runs (id) WHERE awaits IS NOT NULL;

CREATE INDEX runs_reserving ON runs (hook) WHERE reserves = 1;
-- Without `state` as a column, SQLite would prefer `runs_by_state` for using more of a query's terms.
CREATE INDEX runs_begun ON runs (state, hook, id) WHERE state = 'queued' AND attempt > 0;
CREATE INDEX runs_by_rank ON runs (hook, rank, id) WHERE state = 'queued';

-- What runs have cost, in billionths of a dollar. Rows are only added, and pruned by age.
CREATE TABLE charges (
    at       INTEGER NOT NULL,
    run      INTEGER NOT NULL,
    hook     TEXT NOT NULL,
    ticket   TEXT,
    reported INTEGER NOT NULL,
    assumed  INTEGER NOT NULL
) STRICT;
CREATE INDEX charges_by_time ON charges (at, hook, reported, assumed, run);
CREATE INDEX charges_by_ticket ON charges (ticket);

-- '' stands for every hook.
CREATE TABLE pauses (hook TEXT PRIMARY KEY) STRICT;

CREATE TABLE holds (
    hook      TEXT PRIMARY KEY,
    reason    TEXT NOT NULL,
    until_at  INTEGER NOT NULL,
    step      INTEGER NOT NULL, -- the step that asked for it
    trying    INTEGER,          -- the run that tries before the rest
    clears_at INTEGER           -- when that run counts as having got through
) STRICT;

CREATE TABLE schedules (name TEXT PRIMARY KEY, fired_at INTEGER NOT NULL) STRICT;

-- How many syncs in a row have failed, and how many requests the server last said were left.
ALTER TABLE health ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE health ADD COLUMN requests_left INTEGER;
ALTER TABLE health ADD COLUMN oldest_poll_at INTEGER;

-- For the runs that need a person.
CREATE INDEX runs_not_repeated ON runs (state, finished_at)
    WHERE rerun_as IS NULL AND (state IN ('failed', 'timed_out', 'lost') OR refused = 1);

-- SQLite does not know that a partial index is small, and would read a node's old runs by `runs_by_node` instead.
-- These fixed statistics tell it: an index's rows, and then how many of them share its first column, its first two, and so on.
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES
    ('runs', 'runs_by_state', '100000 10000 1000 1 noskipscan'),
    ('runs', 'runs_by_rank', '10000 1000 10 1'),
    ('runs', 'runs_unfinished', '10000 1 1 1'),
    ('runs', 'runs_unfinished_by_ticket', '10000 1 1 1'),
    ('runs', 'runs_begun', '10 10 2 1'),
    ('runs', 'runs_live', '10 2 1');
-- This loads them.
ANALYZE sqlite_schema;
