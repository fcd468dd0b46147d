-- Money is in billionths of a US dollar, so that sums are exact. Days are local dates.

-- Running totals of the audit log's model calls. Caps and reports never read the log itself.
CREATE TABLE spend (
    day TEXT NOT NULL,
    skill TEXT NOT NULL,
    purpose TEXT NOT NULL,
    tier TEXT NOT NULL,
    model TEXT NOT NULL,
    location TEXT NOT NULL,
    calls INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    nano_usd INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    ms INTEGER NOT NULL,
    slowest_ms INTEGER NOT NULL,
    PRIMARY KEY (day, skill, purpose, tier, model, location)
) WITHOUT ROWID;

-- The most that a call under way can cost. One that a kill left behind goes on counting.
CREATE TABLE holds (
    id INTEGER PRIMARY KEY,
    day TEXT NOT NULL,
    skill TEXT NOT NULL,
    purpose TEXT NOT NULL,
    tier TEXT NOT NULL,
    model TEXT NOT NULL,
    location TEXT NOT NULL,
    scope TEXT NOT NULL,
    nano_usd INTEGER NOT NULL
);

-- What one invocation, or one eval, backfill or reflection, has spent and holds.
CREATE TABLE spend_scopes (
    scope TEXT PRIMARY KEY,
    day TEXT NOT NULL,
    skill TEXT NOT NULL,
    purpose TEXT NOT NULL,
    nano_usd INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX spend_scopes_by_day ON spend_scopes (day, skill, purpose);

-- Items that went to the cloud only because the local model gave no answer.
CREATE TABLE overflows (
    day TEXT NOT NULL,
    invocation TEXT NOT NULL,
    PRIMARY KEY (day, invocation)
) WITHOUT ROWID;

-- Valid answers under the digest of model and prompt. The prompt itself is not kept.
CREATE TABLE answers (
    key TEXT PRIMARY KEY,
    mailbox TEXT NOT NULL,
    text TEXT NOT NULL,
    probability REAL,
    unclaimed_usd REAL NOT NULL, -- paid for in a batch, and not yet put on a decision
    used_at REAL NOT NULL
);

-- Failures in a row, of a model or of one prompt.
CREATE TABLE strikes (
    key TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE batch_requests (
    key TEXT PRIMARY KEY,
    hold INTEGER NOT NULL REFERENCES holds ON DELETE CASCADE,
    batch TEXT, -- NULL until the provider has confirmed it
    mailbox TEXT NOT NULL,
    at REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX batch_requests_by_hold ON batch_requests (hold);

CREATE INDEX decisions_by_time ON decisions (at, skill, state, tier);
