-- A cluster's tables in PostgreSQL. The schema in the cluster's URL takes the place of `semel`.

-- One row: where the log ends, and who may add to it.
CREATE TABLE semel.head (
    cluster_id bigint NOT NULL,
    format     bigint NOT NULL, -- of the nodes' files, and of the entries
    stage      text NOT NULL DEFAULT 'starting',
    entry      bigint NOT NULL DEFAULT 0,
    digest     bytea NOT NULL,
    -- The last entry that PostgreSQL is known to have acknowledged. A later one can be visible and
    -- still be missing from a standby, so followers stop here.
    confirmed  bigint NOT NULL DEFAULT 0,
    written    bigint NOT NULL DEFAULT 0, -- the bytes of all entries so far
    term       bigint,                    -- random; NULL once the lease has been given up
    leader     text,                      -- its URL
    beat       bigint NOT NULL DEFAULT 0, -- random, and new with each renewal of the lease
    clock      bigint NOT NULL DEFAULT 0, -- the latest time that a leader has read, in milliseconds
    -- Once the log has gone backwards: the furthest entry that a node still has, and that node.
    lost_entry bigint NOT NULL DEFAULT 0,
    witness    text NOT NULL DEFAULT ''
);

CREATE TABLE semel.log (
    entry   bigint PRIMARY KEY,
    digest  bytea NOT NULL,
    written bigint NOT NULL, -- `head.written` after this entry
    changes bytea NOT NULL
);

-- One row, about the copy of a file that new nodes start from.
CREATE TABLE semel.snapshot (
    id       bigint NOT NULL DEFAULT 0,
    entry    bigint NOT NULL DEFAULT -1,
    written  bigint NOT NULL DEFAULT 0,
    erasures bigint NOT NULL DEFAULT 0, -- how many erasures it has seen
    parts    bigint NOT NULL DEFAULT 0,
    bytes    bigint NOT NULL DEFAULT 0,
    made_at  timestamptz NOT NULL DEFAULT now(),
    next_id  bigint -- the one that is being uploaded
);
INSERT INTO semel.snapshot DEFAULT VALUES;

CREATE TABLE semel.snapshot_parts (
    snapshot_id bigint,
    part        bigint,
    bytes       bytea NOT NULL,
    PRIMARY KEY (snapshot_id, part)
);

-- What each node last said of itself. Who may write never depends on it.
CREATE TABLE semel.nodes (
    url            text PRIMARY KEY,
    entry          bigint NOT NULL,
    wiped_erasures bigint NOT NULL,
    problem        text,
    seen_at        timestamptz NOT NULL
);

-- These are compressed already.
ALTER TABLE semel.log ALTER changes SET STORAGE EXTERNAL;
ALTER TABLE semel.snapshot_parts ALTER bytes SET STORAGE EXTERNAL;
