-- From format 1 to format 2. `schema.sql` explains the tables. JSON is read only behind
-- json_valid, so that a damaged row does not stop the upgrade; `semel verify` names it afterwards.

ALTER TABLE installation RENAME probes TO commits;
UPDATE installation SET commits = commits + 1;
CREATE TABLE probe (filler BLOB NOT NULL) STRICT;

ALTER TABLE webhooks ADD disabled_at INTEGER;
ALTER TABLE webhooks ADD paused_until INTEGER;
ALTER TABLE webhooks ADD format TEXT NOT NULL DEFAULT 'json';
ALTER TABLE agents ADD paused_at INTEGER;
ALTER TABLE events ADD credential_id INTEGER;
CREATE INDEX events_by_type ON events (organization_id, type, sequence);
CREATE INDEX events_by_audience ON events (organization_id, audience, sequence)
    WHERE audience IS NOT NULL;
CREATE INDEX events_by_subject ON events (subject_id, organization_id, sequence);
CREATE INDEX services_by_organization ON services (organization_id);
CREATE INDEX denials_by_age ON denials (organization_id, denied_at);
CREATE INDEX grants_by_maker ON grants (organization_id, kind, maker_id);
CREATE INDEX grants_by_delegate ON grants (holders) WHERE kind = 'delegation';
CREATE INDEX outcomes_by_reference ON outcomes (organization_id, reference, authorization_id)
    WHERE reference IS NOT NULL;

ALTER TABLE transactions ADD agent_id INTEGER;
UPDATE transactions
SET agent_id = (SELECT agent_id FROM authorizations WHERE id = authorization_id);
CREATE INDEX transactions_by_agent ON transactions (agent_id);

CREATE TABLE revocations (
    id              INTEGER PRIMARY KEY,
    budget_id       INTEGER NOT NULL UNIQUE,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    passed_id       INTEGER NOT NULL,
    agent_id        INTEGER,
    caller          TEXT NOT NULL
) STRICT;
CREATE INDEX revocations_by_organization ON revocations (organization_id);

-- Format 1 seldom stored the clock.
UPDATE organizations SET clock_floor = max(clock_floor, coalesce(
    (SELECT max(created_at) FROM events WHERE organization_id = organizations.id), 0));

-- Format 1 took {"$serde_json::private::RawValue": "7"} for the 7 inside it, and decided on that.
UPDATE authorizations SET terms = (
    SELECT json_group_object(key, json(coalesce(
        iif(type = 'object' AND key NOT IN ('attributes', 'fulfillment'),
            (SELECT atom FROM json_each(term.value)
             WHERE key = '$serde_json::private::RawValue' AND json_valid(atom)),
            NULL),
        terms -> fullkey)))
    FROM json_each(terms) term)
WHERE instr(terms, '$serde_json::private::RawValue') AND json_valid(terms);

--------------------------------------------------------------------------------------------------
-- The owner's keys move out from among the agents'. The answer shows who sent a request, except
-- for the revoking of a task or a delegation, whose key stays and is found by its fingerprint.

ALTER TABLE idempotency_keys RENAME TO old_keys;
DROP INDEX idempotency_keys_by_expiry;
CREATE TABLE idempotency_keys (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    dialect         TEXT NOT NULL CHECK (dialect = 'q' OR dialect = 'd' OR dialect = 'o'),
    key             TEXT NOT NULL,
    fingerprint     BLOB NOT NULL,
    subject_id      INTEGER,
    expires_at      INTEGER,
    status          INTEGER NOT NULL CHECK (status BETWEEN 200 AND 299),
    location        TEXT,
    body            TEXT,
    event_id        INTEGER,
    from_format_1   INTEGER NOT NULL DEFAULT 0,
    CHECK ((body IS NULL) <> (event_id IS NULL)),
    UNIQUE (organization_id, dialect, key)
) STRICT;
INSERT INTO idempotency_keys
SELECT id, organization_id,
       CASE
           WHEN dialect = 'd' THEN 'd'
           -- Only a binding (200) and a new service (201) were stored in their events.
           WHEN body IS NULL THEN iif(status = 201, 'o', 'q')
           WHEN NOT json_valid(body) THEN 'q'
           WHEN body ->> 'decision' IS NOT NULL
               THEN iif(coalesce(body ->> 'ruled_at', body ->> 'reconciled_at') IS NOT NULL
                        AND body -> 'transaction' IS NULL, 'o', 'q')
           WHEN body -> 'made_by' IS NOT NULL
               THEN iif(status = 201 AND body ->> 'made_by' IS NULL
                        OR body ->> 'envelope_id' = printf('env_%016x', subject_id), 'o', 'q')
           ELSE 'o'
       END,
       key, fingerprint, subject_id, expires_at, status, location, body, event_id, true
FROM old_keys;
DROP TABLE old_keys;
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (organization_id, expires_at)
    WHERE expires_at IS NOT NULL;

--------------------------------------------------------------------------------------------------
-- Totals get a currency. A budget that only ever had one keeps its totals. Those of an agent whose
-- policy changed currency are added up again from its authorizations.

ALTER TABLE ledgers RENAME TO old_ledgers;
ALTER TABLE reservations RENAME TO old_reservations;
CREATE TABLE ledgers (
    budget_id        INTEGER NOT NULL,
    currency         TEXT NOT NULL,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    released_through INTEGER NOT NULL,
    next_expiry      INTEGER,
    day              INTEGER NOT NULL,
    day_reserved     INTEGER NOT NULL CHECK (day_reserved >= 0),
    day_spent        INTEGER NOT NULL CHECK (day_spent >= 0),
    week_reserved    INTEGER NOT NULL CHECK (week_reserved >= 0),
    week_spent       INTEGER NOT NULL CHECK (week_spent >= 0),
    month_reserved   INTEGER NOT NULL CHECK (month_reserved >= 0),
    month_spent      INTEGER NOT NULL CHECK (month_spent >= 0),
    total_reserved   INTEGER NOT NULL CHECK (total_reserved >= 0),
    total_spent      INTEGER NOT NULL CHECK (total_spent >= 0),
    PRIMARY KEY (budget_id, currency)
) STRICT, WITHOUT ROWID;
CREATE TABLE reservations (
    budget_id       INTEGER NOT NULL,
    currency        TEXT NOT NULL,
    expires_at      INTEGER NOT NULL,
    bound_day       INTEGER NOT NULL,
    charged         INTEGER NOT NULL,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    amount_minor    INTEGER NOT NULL CHECK (amount_minor >= 0),
    PRIMARY KEY (budget_id, currency, expires_at, bound_day, charged)
) STRICT, WITHOUT ROWID;

CREATE TABLE one_currency (budget_id INTEGER PRIMARY KEY, currency TEXT);
INSERT INTO one_currency
SELECT budget_id, min(currency)
FROM (SELECT agent_id AS budget_id, policy ->> 'currency' AS currency FROM policies
      WHERE json_valid(policy)
      UNION ALL
      SELECT id, bounds ->> 'currency' FROM grants WHERE json_valid(bounds))
GROUP BY budget_id HAVING count(DISTINCT currency) = 1;

INSERT INTO ledgers
SELECT budget_id, currency, organization_id, released_through, next_expiry, day,
       day_reserved, day_spent, week_reserved, week_spent,
       month_reserved, month_spent, total_reserved, total_spent
FROM old_ledgers JOIN one_currency USING (budget_id);
INSERT INTO reservations
SELECT budget_id, currency, expires_at, bound_day, charged, organization_id, amount_minor
FROM old_reservations JOIN one_currency USING (budget_id);

CREATE TABLE shares AS
SELECT budget_id, a.organization_id, released_through, day, expires_at, bound_day, charged,
       terms ->> 'currency' AS currency,
       iif(status = 'active' AND expires_at > released_through, terms ->> 'amount_minor', 0)
           AS reserved,
       iif(status = 'active' AND expires_at <= released_through AND charged,
           terms ->> 'amount_minor', spent_minor) AS spent,
       bound_day = day AS in_day,
       (bound_day + 3) / 7 = (day + 3) / 7 AS in_week,
       strftime('%Y-%m', bound_day * 86400, 'unixepoch')
           = strftime('%Y-%m', day * 86400, 'unixepoch') AS in_month
FROM authorizations a
     CROSS JOIN json_each(json_insert(iif(json_valid(other_budgets), other_budgets, '[]'),
                                      '$[#]', agent_id)) budget
     CROSS JOIN old_ledgers ON budget_id = budget.value
WHERE bound_day IS NOT NULL AND budget_id NOT IN (SELECT budget_id FROM one_currency)
  AND iif(json_valid(terms), json_type(terms, '$.amount_minor') = 'integer'
                             AND json_type(terms, '$.currency') = 'text', false);

INSERT INTO ledgers
SELECT budget_id, currency, organization_id, released_through,
       min(expires_at) FILTER (WHERE reserved > 0), day,
       sum(reserved * in_day), sum(spent * in_day), sum(reserved * in_week), sum(spent * in_week),
       sum(reserved * in_month), sum(spent * in_month), sum(reserved), sum(spent)
FROM shares GROUP BY budget_id, currency;
INSERT INTO reservations
SELECT budget_id, currency, expires_at, bound_day, charged, organization_id, sum(reserved)
FROM shares WHERE reserved > 0 GROUP BY budget_id, currency, expires_at, bound_day, charged;

DROP TABLE shares;
DROP TABLE one_currency;
DROP TABLE old_reservations;
DROP TABLE old_ledgers;

--------------------------------------------------------------------------------------------------
-- Parts follow their authorizations. Only those of the last 24 hours can still count.

ALTER TABLE parts RENAME TO old_parts;
CREATE TABLE parts (
    authorization_id INTEGER PRIMARY KEY,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    agent_id         INTEGER NOT NULL,
    merchant         TEXT NOT NULL,
    currency         TEXT NOT NULL,
    made_at          INTEGER NOT NULL,
    counts_until     INTEGER NOT NULL,
    amount_minor     INTEGER NOT NULL CHECK (amount_minor >= 0)
) STRICT;
CREATE INDEX parts_by_end ON parts (agent_id, merchant, currency, counts_until, amount_minor);
CREATE TABLE part_sums (
    agent_id        INTEGER NOT NULL,
    merchant        TEXT NOT NULL,
    currency        TEXT NOT NULL,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    as_of           INTEGER NOT NULL,
    amount_minor    INTEGER NOT NULL CHECK (amount_minor >= 0),
    signal_id       INTEGER,
    sweep_at        INTEGER NOT NULL,
    PRIMARY KEY (agent_id, merchant, currency)
) STRICT, WITHOUT ROWID;
CREATE INDEX part_sums_by_sweep ON part_sums (organization_id, sweep_at);

INSERT INTO parts
SELECT a.id, a.organization_id, a.agent_id, merchant, terms ->> 'currency',
       coalesce(ruled_at, created_at),
       iif(status = 'active' AND NOT charged, expires_at, coalesce(ruled_at, created_at) + 86400000),
       iif(status = 'active', terms ->> 'amount_minor', spent_minor)
FROM old_parts p
     JOIN authorizations a ON a.id = p.authorization_id
     JOIN organizations o ON o.id = a.organization_id
WHERE bound_day IS NOT NULL AND coalesce(ruled_at, created_at) + 86400000 > clock_floor
  AND iif(json_valid(terms), json_type(terms, '$.amount_minor') = 'integer'
                             AND json_type(terms, '$.currency') = 'text', false);
INSERT INTO part_sums
SELECT agent_id, merchant, currency, organization_id, 0, sum(amount_minor),
       (SELECT max(signal_id) FROM old_parts WHERE agent_id = p.agent_id AND merchant = p.merchant),
       min(counts_until) + 86400000
FROM parts p GROUP BY agent_id, merchant, currency;
DROP TABLE old_parts;

--------------------------------------------------------------------------------------------------
-- Keys get names, expiries and two more roles.

ALTER TABLE credentials RENAME TO old_credentials;
DROP INDEX credentials_by_organization;
CREATE TABLE credentials (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    role            TEXT NOT NULL
        CHECK (role IN ('owner', 'approver', 'viewer', 'agent', 'merchant')),
    agent_id        INTEGER REFERENCES agents,
    key_hash        BLOB NOT NULL UNIQUE,
    created_at      INTEGER NOT NULL,
    revoked_at      INTEGER,
    name            TEXT,
    expires_at      INTEGER,
    last_used_at    INTEGER,
    CHECK ((role = 'agent') = (agent_id IS NOT NULL))
) STRICT;
CREATE INDEX credentials_by_organization ON credentials (organization_id);
CREATE INDEX credentials_live ON credentials (organization_id, agent_id) WHERE revoked_at IS NULL;
INSERT INTO credentials
SELECT id, organization_id, role, agent_id, key_hash, created_at, revoked_at,
       (SELECT name FROM agents WHERE id = agent_id), NULL, NULL
FROM old_credentials;
DROP TABLE old_credentials;

--------------------------------------------------------------------------------------------------
-- Authorizations get their keys, their rulings, and what a search needs. `fold` is semel's own.

ALTER TABLE authorizations ADD idempotency_key TEXT;
ALTER TABLE authorizations ADD merchant TEXT;
ALTER TABLE authorizations ADD refunded_minor INTEGER NOT NULL DEFAULT 0;
ALTER TABLE authorizations ADD review TEXT;
ALTER TABLE authorizations ADD excerpt_at INTEGER;
CREATE VIEW excerpts (record_id, excerpt) AS
SELECT id, substr(terms, excerpt_at, length(terms) - excerpt_at) FROM authorizations
WHERE excerpt_at IS NOT NULL;

-- A later key with the same subject is that of an execution.
UPDATE authorizations SET idempotency_key = key
FROM (SELECT subject_id, key, min(id) FROM idempotency_keys WHERE dialect = 'q' GROUP BY subject_id)
WHERE subject_id = authorizations.id;

UPDATE authorizations SET merchant = fold(CAST(terms ->> 'merchant' AS TEXT))
WHERE iif(json_valid(terms), json_type(terms, '$.merchant') = 'text', false);

DROP INDEX authorizations_by_organization;
DROP INDEX authorizations_by_agent;
DROP INDEX authorizations_waiting;
CREATE INDEX authorizations_by_organization ON authorizations (organization_id, status);
CREATE INDEX authorizations_by_agent ON authorizations (agent_id, status);
CREATE INDEX authorizations_by_merchant ON authorizations (organization_id, merchant, status);

UPDATE authorizations SET review = json_object('rulings', json(rulings))
FROM (SELECT subject_id, json_group_array(json_object(
                 'action', CASE type WHEN 'authorization.rejected' THEN 'reject'
                                     WHEN 'authorization.answered' THEN 'answer'
                                     WHEN 'authorization.reconciled' THEN 'reconcile'
                                     ELSE 'approve' END,
                 'at', strftime('%Y-%m-%dT%H:%M:%fZ', created_at / 1000.0, 'unixepoch'))
                 ORDER BY id) AS rulings
      FROM events
      WHERE type IN ('authorization.approved', 'authorization.denied', 'authorization.rejected',
                     'authorization.answered', 'authorization.reconciled')
      GROUP BY subject_id)
WHERE subject_id = authorizations.id;

UPDATE authorizations
SET review = json_set(coalesce(review, '{}'), '$.approvals_required', 1,
                      '$.held_reasons', json(held_reasons))
FROM (SELECT subject_id, data -> 'reasons' AS held_reasons FROM events
      WHERE type = 'authorization.decided'
        AND iif(json_valid(data), data ->> 'decision' = 'APPROVAL_REQUIRED', false))
WHERE subject_id = authorizations.id;

CREATE TABLE budget_authorizations (
    budget_id        INTEGER NOT NULL,
    status           TEXT NOT NULL,
    authorization_id INTEGER NOT NULL,
    organization_id  INTEGER NOT NULL,
    PRIMARY KEY (budget_id, status, authorization_id)
) STRICT, WITHOUT ROWID;
INSERT OR IGNORE INTO budget_authorizations
SELECT budget.value, status, a.id, organization_id
FROM authorizations a, json_each(iif(json_valid(other_budgets), other_budgets, '[]')) budget
WHERE budget.type = 'integer';

CREATE TABLE thresholds (
    budget_id       INTEGER NOT NULL,
    currency        TEXT NOT NULL,
    period          TEXT NOT NULL,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    reached_day     INTEGER NOT NULL,
    PRIMARY KEY (budget_id, currency, period)
) STRICT, WITHOUT ROWID;

--------------------------------------------------------------------------------------------------
-- Entries. Each event shows what had been spent by then, so an entry is the step from one event to
-- the next, and takes that event's id.

CREATE TABLE entries (
    id               INTEGER PRIMARY KEY,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    authorization_id INTEGER NOT NULL REFERENCES authorizations,
    kind             TEXT NOT NULL,
    dated_at         INTEGER NOT NULL,
    amount_minor     INTEGER NOT NULL CHECK (amount_minor <> 0),
    currency         TEXT NOT NULL,
    reference        TEXT,
    note             TEXT
) STRICT;
CREATE INDEX entries_by_date ON entries (organization_id, dated_at);
CREATE INDEX entries_by_authorization ON entries (authorization_id);

CREATE TABLE spending AS
SELECT a.id, a.organization_id, a.expires_at, a.spent_minor, o.reference,
       coalesce(reconciled_at, recorded_at, expires_at, created_at) AS changed_at,
       coalesce(iif(json_valid(terms), CAST(terms ->> 'currency' AS TEXT), NULL), 'XXX') AS currency
FROM authorizations a LEFT JOIN outcomes o ON authorization_id = a.id
WHERE bound_day IS NOT NULL;

-- A table of its own, so that the sort below does not hold each event's data in memory.
CREATE TABLE spent_by_then AS
SELECT id, type, subject_id, created_at, data ->> 'spent_minor' AS spent_minor
FROM events
WHERE type IN ('authorization.consumed', 'authorization.expired',
               'authorization.cancelled', 'authorization.reconciled')
  AND iif(json_valid(data), json_type(data, '$.spent_minor') = 'integer', false);

INSERT INTO entries
SELECT step.id, organization_id, spending.id,
       CASE type WHEN 'authorization.consumed' THEN 'outcome'
                 WHEN 'authorization.expired' THEN 'expiry_charge'
                 WHEN 'authorization.cancelled' THEN 'cancellation_charge'
                 ELSE 'reconciliation' END,
       iif(type = 'authorization.expired', expires_at, created_at), amount_minor, currency,
       iif(type = 'authorization.consumed', reference, NULL), NULL
FROM (SELECT *, spent_minor - lag(spent_minor, 1, 0) OVER (PARTITION BY subject_id ORDER BY id)
                    AS amount_minor
      FROM spent_by_then) step
     JOIN spending ON spending.id = subject_id
WHERE amount_minor <> 0;

-- Where an event is damaged, one more entry makes up the difference.
INSERT INTO entries
SELECT id, organization_id, id, 'reconciliation', changed_at, amount_minor, currency, NULL,
       'Made by the upgrade, in place of a damaged event.'
FROM (SELECT *, spent_minor - (SELECT coalesce(sum(amount_minor), 0) FROM entries
                               WHERE authorization_id = spending.id) AS amount_minor
      FROM spending)
WHERE amount_minor <> 0;
DROP TABLE spent_by_then;
DROP TABLE spending;

--------------------------------------------------------------------------------------------------
-- Format 1 did not count storage. The pages in use are divided among the organizations by how much
-- each has in its events.

ALTER TABLE organizations ADD storage_quota_bytes INTEGER;
ALTER TABLE organizations ADD storage_used_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE organizations
SET storage_used_bytes = CAST(part * (page_count - freelist_count) * page_size AS INTEGER)
FROM (SELECT organization_id, total(bytes) / sum(total(bytes)) OVER () AS part
      FROM (SELECT organization_id, 1 + octet_length(data) AS bytes FROM events)
      GROUP BY organization_id),
     pragma_page_count, pragma_freelist_count, pragma_page_size
WHERE organization_id = organizations.id;
