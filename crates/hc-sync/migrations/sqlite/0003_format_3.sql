-- 1 if a write failed after one of its requests had succeeded.
ALTER TABLE writes ADD COLUMN partly_made INTEGER NOT NULL DEFAULT 0;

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
