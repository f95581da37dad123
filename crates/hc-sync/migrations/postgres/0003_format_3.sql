-- As for SQLite, whose migration explains the columns.

ALTER TABLE writes ADD COLUMN partly_made BIGINT NOT NULL DEFAULT 0;

CREATE TABLE approvals (node BIGINT PRIMARY KEY, hook TEXT NOT NULL, text TEXT NOT NULL);

INSERT INTO approvals (node, hook, text)
SELECT node, hook,
    jsonb_build_object('title', as_json(cause) #> '{node,attrs,title}', 'body', as_json(cause) #> '{node,attrs,body}')::text
FROM runs WHERE id IN (
    SELECT max(runs.id) FROM runs JOIN writes ON writes.run = runs.id
    WHERE writes.kind = 'pull_request' AND writes.node = runs.node AND runs.change <> 'event'
    GROUP BY runs.node
);
