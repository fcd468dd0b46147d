-- Times are seconds since the epoch. Ids that people or the audit log refer to are never reused.

-- A stack: the newest row that is not rolled back names the active release.
CREATE TABLE activations (
    id INTEGER PRIMARY KEY,
    release TEXT NOT NULL,
    public_digest TEXT NOT NULL,
    pins TEXT NOT NULL,
    reason TEXT NOT NULL,
    at REAL NOT NULL,
    rolled_back_at REAL
);

-- What SAI itself wrote into the overlay for an activation, so that a rollback can revert it.
CREATE TABLE overlay_edits (
    activation INTEGER NOT NULL REFERENCES activations,
    path TEXT NOT NULL,
    before BLOB,
    after BLOB,
    written INTEGER NOT NULL DEFAULT 0
);

-- Cases from real mail and trained models. Releases pin them by digest.
CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    content BLOB NOT NULL,
    at REAL NOT NULL
);

-- The mailboxes that a blob was made from, so that a purge finds it.
CREATE TABLE blob_sources (
    mailbox TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES blobs ON DELETE CASCADE,
    PRIMARY KEY (mailbox, digest)
) WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    skill TEXT NOT NULL,
    release TEXT NOT NULL,
    state TEXT NOT NULL, -- running, done, failed
    error TEXT,
    handled INTEGER NOT NULL DEFAULT 0,
    started_at REAL NOT NULL,
    finished_at REAL
);
CREATE INDEX runs_by_skill ON runs (skill, state, id);

CREATE TABLE cursors (
    skill TEXT NOT NULL,
    mailbox TEXT NOT NULL,
    cursor TEXT NOT NULL,
    PRIMARY KEY (skill, mailbox)
) WITHOUT ROWID;

-- The release that has had its try at all of a mailbox's undecided items.
CREATE TABLE retries (
    skill TEXT NOT NULL,
    mailbox TEXT NOT NULL,
    release TEXT NOT NULL,
    PRIMARY KEY (skill, mailbox)
) WITHOUT ROWID;

CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    mailbox TEXT NOT NULL,
    key TEXT NOT NULL,
    ref TEXT NOT NULL, -- the Message-ID or case id; not unique
    thread TEXT NOT NULL,
    sender TEXT NOT NULL,
    subject TEXT NOT NULL,
    received_at REAL,
    stored_at REAL NOT NULL,
    UNIQUE (mailbox, key)
);
CREATE INDEX items_by_ref ON items (ref);
CREATE INDEX items_by_thread ON items (mailbox, thread);
CREATE INDEX items_by_sender ON items (sender);

-- Apart from `items`, so that lists stay quick and text can be pruned.
CREATE TABLE item_texts (
    item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE,
    input TEXT NOT NULL
);

CREATE TABLE decisions (
    skill TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    run INTEGER NOT NULL,
    release TEXT NOT NULL,
    state TEXT NOT NULL, -- settled, undecided, deferred, set_aside, undone
    label TEXT,
    tier TEXT,
    confidence REAL,
    cost_usd REAL NOT NULL,
    steps TEXT NOT NULL, -- JSON: what each tier said
    at REAL NOT NULL,
    PRIMARY KEY (item, skill)
);
CREATE INDEX decisions_by_state ON decisions (skill, state);
CREATE INDEX decisions_by_run ON decisions (run);

-- Only people make these. The newest one for an item counts.
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    skill TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    label TEXT, -- NULL: the owner said only that SAI's label was wrong
    overruled TEXT, -- the label that SAI had given, if it differs
    source TEXT NOT NULL, -- ask, spot_check, correction, relabel, filed
    note TEXT,
    superseded INTEGER NOT NULL DEFAULT 0,
    at REAL NOT NULL
);
CREATE INDEX verdicts_by_item ON verdicts (item, skill);

CREATE TABLE asks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    skill TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    kind TEXT NOT NULL, -- undecided, disagreement, spot_check
    topic TEXT NOT NULL, -- asks with one topic, the sender, are put as one question
    state TEXT NOT NULL, -- open, answered, skipped, closed, expired
    at REAL NOT NULL,
    UNIQUE (item, skill, kind)
);
CREATE INDEX asks_by_state ON asks (state, skill, topic, at);
CREATE INDEX open_asks_by_age ON asks (at) WHERE state = 'open';

-- The datasets that grow at run time: disagreements and true north.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    skill TEXT NOT NULL,
    dataset TEXT NOT NULL,
    case_id TEXT NOT NULL,
    mailbox TEXT,
    content TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX cases_by_dataset ON cases (skill, dataset, case_id);

CREATE TABLE eval_runs (
    id INTEGER PRIMARY KEY,
    release TEXT NOT NULL,
    skill TEXT NOT NULL,
    suite TEXT NOT NULL, -- regression, true_north, disagreement_queue
    passed INTEGER NOT NULL,
    results TEXT NOT NULL, -- JSON, one entry a case, without its input
    at REAL NOT NULL
);
CREATE INDEX eval_runs_by_release ON eval_runs (release, skill, suite);

-- The gate's outbox. A row is written with the decision that causes it, and carried out later.
CREATE TABLE effects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    skill TEXT NOT NULL,
    run INTEGER,
    item INTEGER REFERENCES items ON DELETE CASCADE,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    args TEXT NOT NULL,
    needs_approval INTEGER NOT NULL,
    digest TEXT NOT NULL,
    approved_digest TEXT,
    -- queued, waiting, approved, started, done, failed, unknown, denied, rejected, cancelled
    state TEXT NOT NULL,
    reason TEXT,
    result TEXT,
    at REAL NOT NULL
);
CREATE INDEX effects_by_state ON effects (state, skill);
CREATE INDEX effects_by_item ON effects (item);
CREATE INDEX effects_by_run ON effects (run);

-- File mailboxes are never modified, so their labels live here.
CREATE TABLE file_labels (
    mailbox TEXT NOT NULL,
    key TEXT NOT NULL,
    label TEXT NOT NULL,
    PRIMARY KEY (mailbox, key, label)
) WITHOUT ROWID;

-- Something that is wrong now. The owner hears of it once, and once more when it is over.
CREATE TABLE alerts (
    key TEXT PRIMARY KEY,
    message TEXT NOT NULL,
    repair TEXT NOT NULL,
    at REAL NOT NULL
) WITHOUT ROWID;

-- Words for the owner. Each channel passes on those that it has not passed on yet.
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE TABLE notices_told (
    channel TEXT PRIMARY KEY,
    notice INTEGER NOT NULL
) WITHOUT ROWID;
