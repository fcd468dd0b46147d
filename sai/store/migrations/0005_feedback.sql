-- A staged change. Its number is never used again, since old messages may still name it.
CREATE TABLE proposals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    skill TEXT NOT NULL,
    title TEXT NOT NULL,
    author TEXT NOT NULL,
    topic TEXT NOT NULL, -- a later proposal on the same topic replaces this one
    item INTEGER REFERENCES items ON DELETE CASCADE,
    verdict INTEGER, -- it waits only while this verdict stands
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

-- What the owner last did, with what `undo` needs to take it back.
CREATE TABLE owner_acts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    skill TEXT NOT NULL,
    before TEXT NOT NULL, -- JSON: ids of verdicts and asks
    at REAL NOT NULL
);
CREATE INDEX recent_verdicts ON verdicts (source, at);
CREATE INDEX spot_checks ON asks (skill, at) WHERE kind = 'spot_check';

-- What a bare "2" or "approve" means in a conversation.
CREATE TABLE conversations (
    name TEXT PRIMARY KEY,
    offered TEXT NOT NULL, -- JSON: commands that hold ids and no mail text
    at REAL NOT NULL
) WITHOUT ROWID;

-- What each channel has shown the owner: `3`, `e12`, `q7`.
CREATE TABLE told (
    channel TEXT NOT NULL,
    subject TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (channel, subject)
) WITHOUT ROWID;

-- What became of a skill's outputs, where no verdict, proposal or effect already says so.
CREATE TABLE outcomes (
    skill TEXT NOT NULL,
    subject TEXT NOT NULL, -- what kind of thing: drafts
    ref TEXT NOT NULL,
    outcome TEXT NOT NULL, -- approved, edited, rejected, overridden
    at REAL NOT NULL,
    PRIMARY KEY (skill, subject, ref)
) WITHOUT ROWID;

-- What the owner did in Slack, stored before it is acknowledged.
CREATE TABLE slack_events (
    key TEXT PRIMARY KEY,
    happened REAL NOT NULL,
    event TEXT, -- JSON; NULL once it is handled
    attempts INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX slack_events_to_handle ON slack_events (happened) WHERE event IS NOT NULL;
CREATE INDEX slack_events_by_age ON slack_events (happened);

-- SAI's posts, so that a reaction or a reply finds what it is about.
CREATE TABLE slack_posts (
    effect INTEGER PRIMARY KEY REFERENCES effects ON DELETE CASCADE,
    channel TEXT NOT NULL,
    thread TEXT,
    ts TEXT, -- NULL until Slack has it
    offered TEXT NOT NULL,
    at REAL NOT NULL
);

-- From when a channel's history counts, and up to when it has been read.
CREATE TABLE slack_history (
    channel TEXT PRIMARY KEY,
    since REAL NOT NULL,
    read_to REAL NOT NULL
) WITHOUT ROWID;

CREATE INDEX approved_effects ON effects (at) WHERE approved_digest IS NOT NULL;
