-- A mailbox's name keys its items, so it stays bound to the account whose ids they are.
CREATE TABLE mailbox_accounts (
    mailbox TEXT PRIMARY KEY,
    account TEXT NOT NULL
) WITHOUT ROWID;

-- Remembered, so that their mail is dropped in time even if their entry is deleted by hand.
CREATE TABLE without_consent (mailbox TEXT PRIMARY KEY) WITHOUT ROWID;

-- Mail that the provider did not hand over, by reason.
CREATE TABLE withheld_mail (
    mailbox TEXT NOT NULL,
    reason TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (mailbox, reason)
) WITHOUT ROWID;

CREATE TABLE gmail_labels (
    mailbox TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (mailbox, id)
) WITHOUT ROWID;

-- Approval forms of Google's MCP servers. Only the owner writes `answer`, and it is used once.
CREATE TABLE google_forms (
    id INTEGER PRIMARY KEY,
    product TEXT NOT NULL,
    tool TEXT NOT NULL,
    message TEXT NOT NULL,
    choices TEXT NOT NULL, -- JSON
    answer TEXT,
    at REAL NOT NULL,
    UNIQUE (product, tool)
);

-- What each MCP server's daily quota has been charged.
CREATE TABLE google_quota (
    product TEXT PRIMARY KEY,
    day TEXT NOT NULL,
    units INTEGER NOT NULL
) WITHOUT ROWID;

-- The labels last seen on a message, and the newest of SAI's writes that they already show.
CREATE TABLE seen_labels (
    item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE,
    labels TEXT NOT NULL, -- JSON
    effect INTEGER NOT NULL
);
CREATE INDEX items_by_age ON items (mailbox, stored_at);
