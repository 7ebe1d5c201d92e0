-- The current schema of a semel file. It is compiled into the binary and run once, on a new file;
-- `src/service/db/migrate.rs` brings older files to the same shape.
--
-- Conventions:
--   * Times are milliseconds since 1970 on the organization's clock.
--   * Ids are integers that grow with time, so new rows append. The API shows them in hexadecimal
--     behind a prefix: printf('auth_%016x', id).
--   * Money is whole minor units.
--   * Every row below `organizations` carries its organization.

-- The file itself: one row.
CREATE TABLE installation (
    only_row       INTEGER PRIMARY KEY CHECK (only_row = 1),
    -- A sandbox's file has well-known keys and movable clocks, so it is never served for real.
    purpose        TEXT NOT NULL CHECK (purpose IN ('sandbox', 'service')),
    admin_key_hash BLOB NOT NULL,
    -- The newest Ed25519 seed for signing proofs.
    signing_seed   BLOB NOT NULL CHECK (length(signing_seed) = 32),
    -- Grows by one with each commit, which shows whether a write-ahead log is this file's own.
    commits        INTEGER NOT NULL DEFAULT 0,
    metrics_key_hash BLOB,
    setup_digest     BLOB, -- of the setup file that a sandbox was first started from
    -- How many writes have erased text, and after how many of those the file has been wiped.
    erasures         INTEGER NOT NULL DEFAULT 0,
    wiped_erasures   INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Keys that were rotated out, and those of the servers from which organizations were imported.
-- Their times are on the machine's clock.
CREATE TABLE earlier_signing_keys (
    public_key      BLOB PRIMARY KEY,
    seed            BLOB, -- NULL: another server's
    signs_until     INTEGER NOT NULL,
    published_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One row, if the file belongs to a cluster: the last entry of the cluster's log that it has.
CREATE TABLE cluster (
    only_row   INTEGER PRIMARY KEY CHECK (only_row = 1),
    cluster_id INTEGER NOT NULL,
    entry      INTEGER NOT NULL,
    digest     BLOB NOT NULL
) STRICT;

-- Filled and emptied after a failed commit, to learn whether the disk takes writes again.
CREATE TABLE probe (filler BLOB NOT NULL) STRICT;

CREATE TABLE organizations (
    id                    INTEGER PRIMARY KEY,
    name                  TEXT NOT NULL,
    time_zone             TEXT NOT NULL,
    rate_limit_per_minute INTEGER CHECK (rate_limit_per_minute > 0), -- NULL: no limit
    -- The clock never reads earlier than `clock_floor`, whatever the machine's clock does.
    clock_floor           INTEGER NOT NULL,
    clock_offset_ms       INTEGER NOT NULL DEFAULT 0,
    clock_frozen          INTEGER NOT NULL DEFAULT 0,
    -- How many event sequences are not in the log: forgotten by a sandbox reset, or skipped by a
    -- restore. None is used again, so that open streams miss nothing.
    sequence_floor        INTEGER NOT NULL DEFAULT 0,
    storage_quota_bytes   INTEGER, -- NULL: no quota
    -- The pages that came into use during its writes, less those that were freed.
    storage_used_bytes    INTEGER NOT NULL DEFAULT 0,
    suspended_at          INTEGER,
    -- NULL while it is whole, and only then is it served. An erased one keeps this row, with no
    -- name, so that a restore does not bring it back.
    stage                 TEXT CHECK (stage IN ('importing', 'erasing', 'erased')),
    -- Its events up to this sequence are in the indexes for lists, with their authorizations.
    indexed_through       INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX organizations_by_stage ON organizations (stage) WHERE stage IS NOT NULL;

CREATE TABLE credentials (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    role            TEXT NOT NULL
        CHECK (role IN ('owner', 'approver', 'viewer', 'agent', 'merchant')),
    agent_id        INTEGER REFERENCES agents,
    key_hash        BLOB NOT NULL UNIQUE, -- SHA-256; the key itself is never stored
    created_at      INTEGER NOT NULL,
    revoked_at      INTEGER,
    name            TEXT,    -- never changes, so events need only the id
    expires_at      INTEGER,
    last_used_at    INTEGER, -- the start of a minute; stored up to a minute later
    CHECK ((role = 'agent') = (agent_id IS NOT NULL))
) STRICT;
CREATE INDEX credentials_by_organization ON credentials (organization_id);
CREATE INDEX credentials_live ON credentials (organization_id, agent_id) WHERE revoked_at IS NULL;
-- With this and the like for grants and signals, deleting an agent scans no table.
CREATE INDEX credentials_of_agent ON credentials (agent_id) WHERE agent_id IS NOT NULL;

--------------------------------------------------------------------------------------------------
-- Idempotency

-- A row is a finished request. It commits with the request's effect, so there is no "in progress"
-- state for a crash to leave behind, and a refused request leaves no row.
CREATE TABLE idempotency_keys (
    id              INTEGER PRIMARY KEY, -- the request that was answered
    organization_id INTEGER NOT NULL REFERENCES organizations,
    -- Quattrino's, Delivr's, or Quattrino's as the owner speaks it.
    dialect         TEXT NOT NULL CHECK (dialect = 'q' OR dialect = 'd' OR dialect = 'o'),
    key             TEXT NOT NULL,
    fingerprint     BLOB NOT NULL, -- a version byte, then SHA-256
    subject_id      INTEGER,       -- what the request made or changed
    expires_at      INTEGER,       -- NULL: kept for ever
    status          INTEGER NOT NULL CHECK (status BETWEEN 200 AND 299),
    location        TEXT,
    -- An answer that is word for word its event's data is stored once, in the event.
    body            TEXT,
    event_id        INTEGER,
    -- Format 1 stored a quoted key with its backslashes, and the owner's keys among the agents'.
    from_format_1   INTEGER NOT NULL DEFAULT 0,
    CHECK ((body IS NULL) <> (event_id IS NULL)),
    UNIQUE (organization_id, dialect, key)
) STRICT;
CREATE INDEX idempotency_keys_by_expiry ON idempotency_keys (organization_id, expires_at)
    WHERE expires_at IS NOT NULL;
-- For a redaction. A binding's answer is in its event, so a binding does not pay for this.
CREATE INDEX idempotency_keys_by_subject ON idempotency_keys (organization_id, subject_id)
    WHERE body IS NOT NULL;

--------------------------------------------------------------------------------------------------
-- Spending authority

CREATE TABLE agents (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    name            TEXT NOT NULL,
    policy_version  INTEGER NOT NULL,
    created_at      INTEGER NOT NULL,
    revoked_at      INTEGER,
    paused_at       INTEGER
) STRICT;
CREATE INDEX agents_by_organization ON agents (organization_id);

-- Every version is kept: an authorization names the one that it met.
CREATE TABLE policies (
    agent_id        INTEGER NOT NULL REFERENCES agents,
    version         INTEGER NOT NULL,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    policy          TEXT NOT NULL, -- JSON, with every default filled in
    created_at      INTEGER NOT NULL,
    PRIMARY KEY (agent_id, version)
) STRICT, WITHOUT ROWID;

-- Tasks, envelopes and delegations: a budget with a window, perhaps inside another.
CREATE TABLE grants (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    kind            TEXT NOT NULL CHECK (kind IN ('task', 'envelope', 'delegation')),
    parent_id       INTEGER REFERENCES grants,
    maker_id        INTEGER REFERENCES agents, -- NULL: the owner
    holders         TEXT,                      -- JSON: the agents that may use it; NULL: all
    bounds          TEXT NOT NULL,             -- JSON: name, amount, period, window, merchants
    created_at      INTEGER NOT NULL,
    revoked_at      INTEGER,
    version         INTEGER NOT NULL DEFAULT 1 -- grows with each edit
) STRICT;
CREATE INDEX grants_by_organization ON grants (organization_id, kind);
CREATE INDEX grants_by_parent ON grants (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX grants_by_maker ON grants (organization_id, kind, maker_id);
CREATE INDEX grants_of_agent ON grants (maker_id) WHERE maker_id IS NOT NULL;
CREATE INDEX grants_by_delegate ON grants (holders) WHERE kind = 'delegation';

-- Revoked agents and grants whose open authorizations, and whose grants below, are still to be
-- ended. Their organization writes nothing else until it has no row here.
CREATE TABLE revocations (
    id              INTEGER PRIMARY KEY,
    budget_id       INTEGER NOT NULL UNIQUE,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    passed_id       INTEGER NOT NULL, -- the grants below it are revoked up to this one
    agent_id        INTEGER,          -- who revoked it; NULL: the owner
    caller          TEXT NOT NULL     -- JSON: the key that did
) STRICT;
CREATE INDEX revocations_by_organization ON revocations (organization_id);

CREATE TABLE services (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    service_id      TEXT NOT NULL,
    merchant        TEXT NOT NULL,
    amount_minor    INTEGER NOT NULL CHECK (amount_minor > 0),
    UNIQUE (organization_id, service_id)
) STRICT;
CREATE INDEX services_by_organization ON services (organization_id);

-- One row for each binding decision, refusals included. An open row whose `expires_at` has passed
-- is expired, whether or not a sweep has written so yet.
CREATE TABLE authorizations (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    -- Not declared as a reference, since deleting an agent would then scan this whole table.
    agent_id        INTEGER NOT NULL,
    policy_version  INTEGER NOT NULL,
    decision        TEXT NOT NULL,
    status          TEXT NOT NULL,
    created_at      INTEGER NOT NULL,
    expires_at      INTEGER,
    ruled_at        INTEGER, -- when it was approved, rejected or answered
    reconciled_at   INTEGER,
    -- The reservation, from the moment it became active:
    bound_day       INTEGER, -- the local day whose periods the money belongs to
    charged         INTEGER NOT NULL, -- whether money left unreported counts as spent
    other_budgets   TEXT,             -- JSON: the budgets it counts in, besides its agent's
    spent_minor     INTEGER NOT NULL CHECK (spent_minor >= 0),
    question        BLOB, -- while a term is missing: a hash of the request as the agent sent it
    proof           TEXT,
    terms           TEXT NOT NULL, -- JSON
    reasons         TEXT NOT NULL, -- JSON
    missing         TEXT NOT NULL, -- JSON
    idempotency_key TEXT,
    merchant        TEXT, -- folded, for a search
    refunded_minor  INTEGER NOT NULL DEFAULT 0, -- already taken off `spent_minor`
    review          TEXT, -- JSON: why it was held, and what people did about it
    excerpt_at      INTEGER, -- the character of `terms` at which its excerpt starts, if it has one
    holds           INTEGER NOT NULL DEFAULT 0, -- whether money left unreported stays reserved
    -- Until then, the part of its amount that was not spent is reserved. The largest integer stands
    -- for "until somebody says whether it was paid".
    reserved_until  INTEGER,
    -- Whether it ended while it was active, and nobody has said since whether it was paid.
    unreported      INTEGER NOT NULL DEFAULT 0,
    redacted_at     INTEGER,
    CHECK (status <> 'active' OR (bound_day IS NOT NULL AND expires_at IS NOT NULL))
) STRICT;
CREATE INDEX unreported_by_organization ON authorizations (organization_id) WHERE unreported;
CREATE INDEX unreported_by_agent ON authorizations (agent_id) WHERE unreported;

-- Long terms, which events and stored answers do not repeat: they have the character U+0001 in
-- their place. So the text of `terms` before the excerpt must never change.
CREATE VIEW excerpts (record_id, excerpt) AS
SELECT id, substr(terms, excerpt_at, length(terms) - excerpt_at) FROM authorizations
WHERE excerpt_at IS NOT NULL;

-- Which authorizations have a budget among their `other_budgets`, for a list and for revoking.
CREATE TABLE budget_authorizations (
    budget_id        INTEGER NOT NULL,
    status           TEXT NOT NULL, -- the authorization's
    authorization_id INTEGER NOT NULL,
    organization_id  INTEGER NOT NULL,
    PRIMARY KEY (budget_id, status, authorization_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE outcomes (
    -- This constraint is what makes an authorization single-use.
    authorization_id INTEGER NOT NULL UNIQUE REFERENCES authorizations,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    status           TEXT NOT NULL CHECK (status IN ('succeeded', 'failed')),
    amount_minor     INTEGER NOT NULL CHECK (amount_minor >= 0),
    reference        TEXT,
    recorded_at      INTEGER NOT NULL
) STRICT;
CREATE INDEX outcomes_by_reference ON outcomes (organization_id, reference, authorization_id)
    WHERE reference IS NOT NULL;

-- Outcomes that an execution route produced.
CREATE TABLE transactions (
    id               INTEGER PRIMARY KEY,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    authorization_id INTEGER NOT NULL UNIQUE REFERENCES outcomes (authorization_id),
    status           TEXT NOT NULL CHECK (status IN ('succeeded', 'declined')),
    agent_id         INTEGER -- the authorization's
) STRICT;
CREATE INDEX transactions_by_organization ON transactions (organization_id);
CREATE INDEX transactions_by_agent ON transactions (agent_id);

-- The owner's answer to a question, until the agent's next binding of that request uses it up.
CREATE TABLE answers (
    authorization_id INTEGER PRIMARY KEY REFERENCES authorizations,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    question         BLOB NOT NULL,
    terms            TEXT NOT NULL, -- JSON: the request with the answer merged in
    expires_at       INTEGER NOT NULL
) STRICT;
CREATE INDEX answers_by_question ON answers (question);
CREATE INDEX answers_by_expiry ON answers (organization_id, expires_at);

-- Each change to what counts as spent. Rows are only added. Those of an authorization sum to its
-- `spent_minor`, and every budget's spent total can be rebuilt from them.
CREATE TABLE entries (
    id               INTEGER PRIMARY KEY,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    authorization_id INTEGER NOT NULL REFERENCES authorizations,
    kind             TEXT NOT NULL,
    dated_at         INTEGER NOT NULL,
    amount_minor     INTEGER NOT NULL CHECK (amount_minor <> 0), -- below 0 if money came back
    currency         TEXT NOT NULL,
    reference        TEXT,
    note             TEXT
) STRICT;
CREATE INDEX entries_by_date ON entries (organization_id, dated_at);
CREATE INDEX entries_by_authorization ON entries (authorization_id);

-- The running totals of a budget (an agent or a grant) in one currency, so that no decision sums
-- over history. Time only moves forward, so only the periods that contain `day` are kept.
CREATE TABLE ledgers (
    budget_id        INTEGER NOT NULL,
    currency         TEXT NOT NULL,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    released_through INTEGER NOT NULL, -- reservations that expired by then are out of the totals
    next_expiry      INTEGER,          -- no reservation expires earlier
    day              INTEGER NOT NULL, -- local days since 1970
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

-- Reserved money, added up by the moment it expires. Expiry frees money from these few rows,
-- without visiting the authorizations behind them.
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

-- The day on which a budget last reached its `warn_at_percent`, so that a period warns once.
CREATE TABLE thresholds (
    budget_id       INTEGER NOT NULL,
    currency        TEXT NOT NULL,
    period          TEXT NOT NULL,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    reached_day     INTEGER NOT NULL,
    PRIMARY KEY (budget_id, currency, period)
) STRICT, WITHOUT ROWID;

--------------------------------------------------------------------------------------------------
-- Signals

CREATE TABLE signals (
    id                INTEGER PRIMARY KEY,
    organization_id   INTEGER NOT NULL REFERENCES organizations,
    agent_id          INTEGER NOT NULL REFERENCES agents,
    kind              TEXT NOT NULL CHECK (kind IN ('altered_wording', 'split_amount', 'overspent')),
    merchant          TEXT NOT NULL,
    created_at        INTEGER NOT NULL,
    members           INTEGER NOT NULL, -- the length of the list below
    authorization_ids TEXT NOT NULL     -- JSON
) STRICT;
CREATE INDEX signals_by_organization ON signals (organization_id);
CREATE INDEX signals_of_agent ON signals (agent_id);

-- What a purchase adds to its agent's last 24 hours at each merchant that it names: what it has
-- reserved, and afterwards what was spent on it. A purchase that people approved has no part.
CREATE TABLE parts (
    authorization_id INTEGER NOT NULL,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    agent_id         INTEGER NOT NULL,
    merchant         TEXT NOT NULL, -- folded
    currency         TEXT NOT NULL,
    made_at          INTEGER NOT NULL, -- when it became active
    counts_until     INTEGER NOT NULL,
    amount_minor     INTEGER NOT NULL CHECK (amount_minor >= 0),
    PRIMARY KEY (authorization_id, merchant)
) STRICT, WITHOUT ROWID;
CREATE INDEX parts_by_end ON parts (agent_id, merchant, currency, counts_until, amount_minor);

-- The sum of the parts that still counted at `as_of`. A decision takes off those that have ended
-- since, and visits no others.
CREATE TABLE part_sums (
    agent_id        INTEGER NOT NULL,
    merchant        TEXT NOT NULL, -- folded
    currency        TEXT NOT NULL,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    as_of           INTEGER NOT NULL,
    amount_minor    INTEGER NOT NULL CHECK (amount_minor >= 0),
    signal_id       INTEGER, -- the latest signal that these parts raised
    sweep_at        INTEGER NOT NULL, -- when to delete its old parts, and itself with the last
    PRIMARY KEY (agent_id, merchant, currency)
) STRICT, WITHOUT ROWID;
CREATE INDEX part_sums_by_sweep ON part_sums (organization_id, sweep_at);

-- The latest denial of an amount at a merchant, and the words that it was asked in.
CREATE TABLE denials (
    agent_id         INTEGER NOT NULL,
    merchant         TEXT NOT NULL, -- folded
    amount_minor     INTEGER NOT NULL,
    organization_id  INTEGER NOT NULL REFERENCES organizations,
    authorization_id INTEGER NOT NULL,
    denied_at        INTEGER NOT NULL,
    wording          BLOB NOT NULL, -- SHA-256
    signal_id        INTEGER,
    PRIMARY KEY (agent_id, merchant, amount_minor)
) STRICT, WITHOUT ROWID;
CREATE INDEX denials_by_age ON denials (organization_id, denied_at);

--------------------------------------------------------------------------------------------------
-- Deliveries

CREATE TABLE quotes (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    price_minor     INTEGER NOT NULL,
    expires_at      INTEGER NOT NULL,
    discard_at      INTEGER,      -- NULL once an order uses it
    members         TEXT NOT NULL -- JSON: what the merchant sent
) STRICT;
CREATE INDEX quotes_by_discard ON quotes (organization_id, discard_at);

CREATE TABLE orders (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    quote_id        INTEGER UNIQUE REFERENCES quotes, -- one order for a quote
    external_ref    TEXT,
    owns_ref        INTEGER NOT NULL, -- the oldest order with a reference answers for it
    status          TEXT NOT NULL
        CHECK (status IN ('placed', 'assigned', 'picked_up', 'delivered', 'cancelled')),
    price_minor     INTEGER NOT NULL,
    created_at      INTEGER NOT NULL,
    updated_at      INTEGER NOT NULL,
    members         TEXT NOT NULL, -- JSON: what the merchant sent
    redacted_at     INTEGER,
    CHECK (owns_ref OR quote_id IS NOT NULL OR external_ref IS NULL)
) STRICT;
CREATE INDEX orders_by_organization ON orders (organization_id);
CREATE INDEX orders_by_ref ON orders (organization_id, external_ref) WHERE external_ref IS NOT NULL;
CREATE UNIQUE INDEX orders_owning_ref ON orders (organization_id, external_ref) WHERE owns_ref;

--------------------------------------------------------------------------------------------------
-- Events

-- An event is never swept, since a stored answer may rest on its data. Only a redaction changes that.
CREATE TABLE events (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    sequence        INTEGER NOT NULL,
    type            TEXT NOT NULL,
    subject_id      INTEGER NOT NULL,
    -- Who sees it besides the owner: an agent's id, 0 for the merchant, or -1 for everyone.
    audience        INTEGER,
    created_at      INTEGER NOT NULL,
    data            TEXT NOT NULL, -- JSON
    -- The key that caused it: 0 for the admin's, and NULL if none did or none was recorded.
    credential_id   INTEGER,
    UNIQUE (organization_id, sequence)
) STRICT;
CREATE INDEX events_by_subject ON events (subject_id, organization_id, sequence);

-- A webhook follows the event log with a cursor, so a write pays nothing for it.
CREATE TABLE webhooks (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    url             TEXT NOT NULL,
    secret          BLOB NOT NULL, -- needed to sign, so it cannot be a hash
    types           TEXT,          -- JSON; NULL: every type
    cursor          INTEGER NOT NULL, -- every event up to this sequence has had its first attempt
    created_at      INTEGER NOT NULL,
    disabled_at     INTEGER, -- when the receiver answered 410
    paused_until    INTEGER, -- the end of the wait that the receiver asked for
    format          TEXT NOT NULL DEFAULT 'json',
    earlier_secrets TEXT -- JSON: those that were rotated out, each with the time until which it signs
) STRICT;
CREATE INDEX webhooks_by_organization ON webhooks (organization_id);

CREATE TABLE webhook_retries (
    webhook_id      INTEGER NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event_id        INTEGER NOT NULL,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    attempts        INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    PRIMARY KEY (webhook_id, event_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX webhook_retries_by_due ON webhook_retries (webhook_id, due_at);

CREATE TABLE webhook_attempts (
    id              INTEGER PRIMARY KEY,
    organization_id INTEGER NOT NULL REFERENCES organizations,
    webhook_id      INTEGER NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event_id        INTEGER NOT NULL,
    attempt         INTEGER NOT NULL,
    status          INTEGER, -- the receiver's, if it answered
    error           TEXT,
    attempted_at    INTEGER NOT NULL,
    next_attempt_at INTEGER
) STRICT;
CREATE INDEX webhook_attempts_by_webhook ON webhook_attempts (webhook_id);
CREATE INDEX webhook_attempts_by_age ON webhook_attempts (organization_id, attempted_at);

--------------------------------------------------------------------------------------------------
-- The indexes for lists and expiries
--
-- These two tables are filled later than those that they index, many rows at a time. The two views
-- have what is not in them yet. `src/service/indexing.rs` says why.

-- A list of one status is one range of this table or of an index. A list of all merges the ranges.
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
-- Written with OR: SQLite builds a table for an IN list each time it tests a row against one.
CREATE INDEX authorizations_open ON indexed_authorizations (organization_id, expires_at)
    WHERE status = 'active' OR status = 'pending_approval' OR status = 'needs_information';

CREATE TABLE indexed_events (
    organization_id INTEGER NOT NULL,
    list            ANY NOT NULL, -- each event is in that of its type, and that of its audience
    sequence        INTEGER NOT NULL,
    PRIMARY KEY (organization_id, list, sequence)
) STRICT, WITHOUT ROWID;

CREATE VIEW tail_events AS
SELECT e.* FROM organizations o CROSS JOIN events e
ON e.organization_id = o.id AND sequence > indexed_through;

CREATE VIEW tail_authorizations AS
SELECT e.organization_id, status, a.id, agent_id, merchant, expires_at
FROM tail_events e CROSS JOIN authorizations a ON a.id = subject_id
WHERE type = 'authorization.decided';
