-- Mail that a trigger's query did not match, so that it is not fetched again.
CREATE TABLE passed_over (
    query TEXT NOT NULL, -- its digest
    mailbox TEXT NOT NULL,
    key TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (query, mailbox, key)
) WITHOUT ROWID;
CREATE INDEX passed_over_by_age ON passed_over (at);

-- A draft as it was promoted, so that its next promotion keeps what has changed since.
CREATE TABLE promoted_files (
    release TEXT NOT NULL,
    draft TEXT NOT NULL,
    path TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (draft, release, path)
);

-- The steps of the first-run wizard that the owner has finished or declined.
CREATE TABLE wizard_steps (
    step TEXT PRIMARY KEY
) WITHOUT ROWID;
