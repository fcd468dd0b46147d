-- The jobs that `sai schedule install` handed to launchd or systemd, and how they fare.
CREATE TABLE jobs (
    command TEXT PRIMARY KEY, -- what follows `sai`
    cron TEXT, -- NULL: kept running
    installed_at REAL NOT NULL,
    running_since REAL,
    succeeded_at REAL,
    failures INTEGER NOT NULL DEFAULT 0 -- in a row
) WITHOUT ROWID;
