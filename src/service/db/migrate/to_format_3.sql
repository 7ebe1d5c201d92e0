-- From format 2 to format 3. `schema.sql` explains the tables. No total changes.

-- All the steps of an upgrade are one commit, so only the first one counts it.
UPDATE installation SET commits = commits + 1
WHERE (SELECT user_version FROM pragma_user_version) = 2;

ALTER TABLE organizations ADD suspended_at INTEGER;
ALTER TABLE grants ADD version INTEGER NOT NULL DEFAULT 1;

ALTER TABLE authorizations ADD holds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE authorizations ADD reserved_until INTEGER;
ALTER TABLE authorizations ADD unreported INTEGER NOT NULL DEFAULT 0;
UPDATE authorizations SET reserved_until = expires_at WHERE status = 'active';
-- An agent's own cancel says that it did not pay. Format 1 did not record who cancelled.
UPDATE authorizations AS a SET unreported = true
WHERE status IN ('expired', 'cancelled') AND bound_day IS NOT NULL AND reconciled_at IS NULL
  AND NOT EXISTS (SELECT 1 FROM outcomes WHERE authorization_id = a.id)
  AND NOT EXISTS (
      SELECT 1 FROM events e INDEXED BY events_by_subject JOIN credentials c ON c.id = credential_id
      WHERE subject_id = a.id AND type = 'authorization.cancelled' AND c.agent_id = a.agent_id);
CREATE INDEX unreported_by_organization ON authorizations (organization_id) WHERE unreported;
CREATE INDEX unreported_by_agent ON authorizations (agent_id) WHERE unreported;

ALTER TABLE signals RENAME TO old_signals;
CREATE TABLE signals (
    id                INTEGER PRIMARY KEY,
    organization_id   INTEGER NOT NULL REFERENCES organizations,
    agent_id          INTEGER NOT NULL REFERENCES agents,
    kind              TEXT NOT NULL CHECK (kind IN ('altered_wording', 'split_amount', 'overspent')),
    merchant          TEXT NOT NULL,
    created_at        INTEGER NOT NULL,
    members           INTEGER NOT NULL,
    authorization_ids TEXT NOT NULL
) STRICT;
INSERT INTO signals SELECT * FROM old_signals;
DROP TABLE old_signals;
CREATE INDEX signals_by_organization ON signals (organization_id);

-- A purchase can have a part at several merchants, and has none if people approved it.
ALTER TABLE parts RENAME TO old_parts;
CREATE TABLE parts (
    authorization_id INTEGER NOT NULL,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    agent_id         INTEGER NOT NULL,
    merchant         TEXT NOT NULL,
    currency         TEXT NOT NULL,
    made_at          INTEGER NOT NULL,
    counts_until     INTEGER NOT NULL,
    amount_minor     INTEGER NOT NULL CHECK (amount_minor >= 0),
    PRIMARY KEY (authorization_id, merchant)
) STRICT, WITHOUT ROWID;
INSERT INTO parts SELECT * FROM old_parts
WHERE (SELECT ruled_at FROM authorizations WHERE id = authorization_id) IS NULL;
DROP TABLE old_parts;
CREATE INDEX parts_by_end ON parts (agent_id, merchant, currency, counts_until, amount_minor);
UPDATE part_sums AS s SET amount_minor = (
    SELECT coalesce(sum(amount_minor), 0) FROM parts
    WHERE agent_id = s.agent_id AND merchant = s.merchant AND currency = s.currency
      AND counts_until > s.as_of);

ALTER TABLE installation ADD metrics_key_hash BLOB;
ALTER TABLE installation ADD setup_digest BLOB;
ALTER TABLE installation ADD erasures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE installation ADD wiped_erasures INTEGER NOT NULL DEFAULT 0;
CREATE TABLE cluster (
    only_row   INTEGER PRIMARY KEY CHECK (only_row = 1),
    cluster_id INTEGER NOT NULL,
    entry      INTEGER NOT NULL,
    digest     BLOB NOT NULL
) STRICT;
CREATE TABLE earlier_signing_keys (
    public_key      BLOB PRIMARY KEY,
    seed            BLOB,
    signs_until     INTEGER NOT NULL,
    published_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
ALTER TABLE organizations ADD stage TEXT CHECK (stage IN ('importing', 'erasing', 'erased'));
ALTER TABLE authorizations ADD redacted_at INTEGER;
ALTER TABLE orders ADD redacted_at INTEGER;
ALTER TABLE webhooks ADD earlier_secrets TEXT;
CREATE INDEX organizations_by_stage ON organizations (stage) WHERE stage IS NOT NULL;
CREATE INDEX credentials_of_agent ON credentials (agent_id) WHERE agent_id IS NOT NULL;
CREATE INDEX grants_of_agent ON grants (maker_id) WHERE maker_id IS NOT NULL;
CREATE INDEX signals_of_agent ON signals (agent_id);
CREATE INDEX idempotency_keys_by_subject ON idempotency_keys (organization_id, subject_id)
    WHERE body IS NOT NULL;

-- The indexes for lists become tables.
DROP INDEX authorizations_by_organization;
DROP INDEX authorizations_by_agent;
DROP INDEX authorizations_by_merchant;
DROP INDEX authorizations_open;
DROP INDEX events_by_type;
DROP INDEX events_by_audience;
-- SQLite's manual of ALTER TABLE gives this way to remove a reference without copying the table.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, ' REFERENCES agents', '') WHERE name = 'authorizations';
PRAGMA writable_schema = RESET;
CREATE TABLE indexed_authorizations (
    organization_id INTEGER NOT NULL,
    status          TEXT NOT NULL,
    id              INTEGER NOT NULL,
    agent_id        INTEGER NOT NULL,
    merchant        TEXT,
    expires_at      INTEGER,
    PRIMARY KEY (organization_id, status, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX authorizations_by_agent ON indexed_authorizations (agent_id, status, id);
CREATE INDEX authorizations_by_merchant
    ON indexed_authorizations (organization_id, merchant, status, id);
CREATE INDEX authorizations_open ON indexed_authorizations (organization_id, expires_at)
    WHERE status = 'active' OR status = 'pending_approval' OR status = 'needs_information';
INSERT INTO indexed_authorizations
SELECT organization_id, status, id, agent_id, merchant, expires_at FROM authorizations;
CREATE TABLE indexed_events (
    organization_id INTEGER NOT NULL,
    list            ANY NOT NULL,
    sequence        INTEGER NOT NULL,
    PRIMARY KEY (organization_id, list, sequence)
) STRICT, WITHOUT ROWID;
INSERT INTO indexed_events SELECT organization_id, type, sequence FROM events;
INSERT INTO indexed_events
SELECT organization_id, audience, sequence FROM events WHERE audience IS NOT NULL;
ALTER TABLE organizations ADD indexed_through INTEGER NOT NULL DEFAULT 0;
UPDATE organizations AS o
SET indexed_through = (SELECT coalesce(max(sequence), 0) FROM events WHERE organization_id = o.id);

CREATE VIEW tail_events AS
SELECT e.* FROM organizations o CROSS JOIN events e
ON e.organization_id = o.id AND sequence > indexed_through;

CREATE VIEW tail_authorizations AS
SELECT e.organization_id, status, a.id, agent_id, merchant, expires_at
FROM tail_events e CROSS JOIN authorizations a ON a.id = subject_id
WHERE type = 'authorization.decided';

-- Earlier formats left deleted text in free pages. This fills those with zeros, and frees them again.
WITH RECURSIVE unfilled (pages) AS (
    SELECT freelist_count FROM pragma_freelist_count
    UNION ALL SELECT pages - 256 FROM unfilled WHERE pages > 256)
INSERT INTO probe (filler)
SELECT zeroblob(min(pages, 256) * (SELECT page_size FROM pragma_page_size)) FROM unfilled;
DELETE FROM probe;
