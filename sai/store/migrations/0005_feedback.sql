-- A staged change. Its number is never used again, since old messages may still name it.
CREATE TABLE proposals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    skill TEXT NOT NULL,
    title TEXT NOT NULL,
    author TEXT NOT NULL,
    topic TEXT NOT NULL, -- a later proposal on the same topic replaces this one
    item INTEGER REFERENCES items ON DELETE CASCADE,
    state TEXT NOT NULL, -- open, approved, edited, rejected, superseded, expired
    draft TEXT NOT NULL, -- JSON: pins, rule edits and offers
    shown TEXT NOT NULL, -- JSON: what the owner is shown
    at REAL NOT NULL,
    expires_at REAL NOT NULL,
    closed_at REAL
);
CREATE INDEX proposals_by_state ON proposals (state, expires_at);
CREATE INDEX proposals_by_topic ON proposals (skill, topic);
CREATE INDEX proposals_by_item ON proposals (item);

-- These two hold rows only while their proposal is open.
CREATE TABLE proposal_files (
    proposal INTEGER NOT NULL REFERENCES proposals ON DELETE CASCADE,
    path TEXT NOT NULL,
    before BLOB NOT NULL,
    after BLOB NOT NULL,
    PRIMARY KEY (proposal, path)
);
CREATE TABLE proposal_cases (
    proposal INTEGER NOT NULL REFERENCES proposals ON DELETE CASCADE,
    purpose TEXT NOT NULL, -- truth, true_north
    mailbox TEXT NOT NULL,
    content BLOB NOT NULL
);
CREATE INDEX proposal_cases_by_proposal ON proposal_cases (proposal);
