-- Search. Each collection also gets an FTS5 table, `words_<id>`, when it is first written to.
CREATE TABLE collections (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    embedder TEXT, -- the model that made its vectors
    version INTEGER NOT NULL DEFAULT 0 -- grows with every change, so that caches notice
);

-- The high bits of an id are the collection. Ids that differ by one are neighbours in a text.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    place TEXT NOT NULL,
    context TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX passages_by_source ON passages (source);

CREATE TABLE vectors (
    id INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    vector BLOB NOT NULL
);

CREATE TABLE documents (
    path TEXT PRIMARY KEY,
    stamp TEXT NOT NULL, -- size and times: while they stay, the file is not read again
    digest TEXT NOT NULL,
    passages INTEGER NOT NULL,
    problem TEXT,
    at REAL NOT NULL
) WITHOUT ROWID;

-- Memory. `person` is `owner` or a channel's name for someone, such as `signal:+15550100`.
CREATE TABLE core_blocks (
    person TEXT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (person, name)
) WITHOUT ROWID;

CREATE TABLE preferences (
    person TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (person, name)
) WITHOUT ROWID;

-- AUTOINCREMENT, because people and models quote these ids and one must never be used again.
CREATE TABLE facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT NOT NULL,
    text TEXT NOT NULL,
    wording TEXT NOT NULL, -- its telling words in order; equal for duplicates
    source TEXT NOT NULL,
    at REAL NOT NULL,
    UNIQUE (person, wording)
);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT NOT NULL,
    said TEXT NOT NULL,
    reply TEXT NOT NULL DEFAULT '',
    sources TEXT NOT NULL DEFAULT '', -- the outside text that the reply may draw on: web mail ...
    fetched INTEGER NOT NULL DEFAULT 0, -- some of it came in during this very turn
    at REAL NOT NULL
);
CREATE INDEX turns_by_person ON turns (person, id);

CREATE TABLE summaries (
    person TEXT PRIMARY KEY,
    text TEXT NOT NULL,
    through INTEGER NOT NULL -- the last turn that it covers
) WITHOUT ROWID;

-- A turn that stopped at a tool call which waits for approval.
CREATE TABLE paused_turns (
    effect INTEGER PRIMARY KEY REFERENCES effects ON DELETE CASCADE,
    person TEXT NOT NULL,
    notes TEXT NOT NULL, -- what its tools had returned until then
    sources TEXT NOT NULL
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT NOT NULL,
    channel TEXT NOT NULL,
    text TEXT NOT NULL,
    mode TEXT NOT NULL, -- remind, do, report
    cron TEXT,
    due REAL NOT NULL
);
CREATE INDEX tasks_by_due ON tasks (due);
