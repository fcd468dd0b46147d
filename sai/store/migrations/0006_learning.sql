-- A tier that overspent its error budget. It holds until the owner approves new evidence.
CREATE TABLE backoffs (
    skill TEXT NOT NULL,
    tier TEXT NOT NULL,
    basis TEXT NOT NULL, -- the model, prompt, budget and evidence that it applies to
    threshold REAL, -- NULL: the tier passes everything upward
    at REAL NOT NULL,
    PRIMARY KEY (skill, tier, basis)
) WITHOUT ROWID;

CREATE INDEX verdicts_by_source ON verdicts (skill, source);

-- The models and evidence that `learn` made, so that it can drop those that nobody approved.
CREATE TABLE learned_blobs (
    digest TEXT PRIMARY KEY REFERENCES blobs ON DELETE CASCADE,
    skill TEXT NOT NULL
) WITHOUT ROWID;
