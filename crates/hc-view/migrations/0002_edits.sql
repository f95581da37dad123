-- Each Markdown text that a file was written with, so that an edit can be told from a change at the source.
CREATE TABLE bases (
    id           INTEGER PRIMARY KEY,
    digest       TEXT NOT NULL UNIQUE,
    node_id      TEXT NOT NULL,    -- the `_id` in the text
    store        TEXT NOT NULL,
    node         INTEGER NOT NULL, -- its ref in that store, or 0
    only_for     TEXT,             -- the view and path of a file, if this is what a push of it has left
    unused_since INTEGER,
    text         TEXT NOT NULL
) STRICT;
CREATE INDEX bases_by_node_id ON bases (node_id);

-- What a push has begun or left for a file.
CREATE TABLE pushes (
    view       INTEGER NOT NULL,
    path       TEXT NOT NULL,
    state      TEXT NOT NULL,
    expires_at INTEGER,
    PRIMARY KEY (view, path)
) STRICT;

-- Set while a refresh has had to leave a file as it is.
ALTER TABLE files ADD COLUMN is_behind INTEGER NOT NULL DEFAULT 0;
CREATE INDEX files_behind ON files (view) WHERE is_behind = 1;
