-- Roll-ups and indexes, so that no page's time grows with the number of decisions.

-- `outcome` is the tier that settled an item, or else its state.
CREATE VIEW decision_hours AS
SELECT item, skill, iif(state = 'settled', tier, state) AS outcome,
    CAST(max(0, min(coalesce(received_at, stored_at), stored_at)) / 3600 AS INTEGER) AS hour
FROM decisions JOIN items ON id = item;

CREATE TABLE decision_counts (
    skill TEXT NOT NULL,
    hour INTEGER NOT NULL, -- in which the item arrived
    outcome TEXT NOT NULL,
    items INTEGER NOT NULL,
    PRIMARY KEY (skill, hour, outcome)
) WITHOUT ROWID;
INSERT INTO decision_counts
SELECT skill, hour, outcome, count(*) FROM decision_hours GROUP BY 1, 2, 3;

CREATE TRIGGER count_decision AFTER INSERT ON decisions BEGIN
    INSERT INTO decision_counts SELECT skill, hour, outcome, 1 FROM decision_hours
    WHERE item = new.item AND skill = new.skill ON CONFLICT DO UPDATE SET items = items + 1;
END;
CREATE TRIGGER uncount_decision BEFORE UPDATE OF state, tier ON decisions BEGIN
    INSERT INTO decision_counts SELECT skill, hour, outcome, 0 FROM decision_hours
    WHERE item = old.item AND skill = old.skill ON CONFLICT DO UPDATE SET items = items - 1;
END;
CREATE TRIGGER recount_decision AFTER UPDATE OF state, tier ON decisions BEGIN
    INSERT INTO decision_counts SELECT skill, hour, outcome, 1 FROM decision_hours
    WHERE item = new.item AND skill = new.skill ON CONFLICT DO UPDATE SET items = items + 1;
END;
-- Decisions go only with their item, which must still be there to give the hour.
CREATE TRIGGER uncount_item BEFORE DELETE ON items BEGIN
    INSERT INTO decision_counts SELECT skill, hour, outcome, 0 FROM decision_hours
    WHERE item = old.id ON CONFLICT DO UPDATE SET items = items - 1;
END;

CREATE INDEX decisions_by_label ON decisions (label, item);
CREATE INDEX decisions_by_outcome ON decisions (iif(state = 'settled', tier, state), item);
CREATE INDEX decisions_by_skill ON decisions (skill, item);

-- One row for each open question.
CREATE TABLE ask_topics (
    skill TEXT NOT NULL,
    topic TEXT NOT NULL,
    items INTEGER NOT NULL,
    PRIMARY KEY (skill, topic)
) WITHOUT ROWID;
INSERT INTO ask_topics SELECT skill, topic, count(*) FROM asks WHERE state = 'open' GROUP BY 1, 2;

CREATE TRIGGER count_ask AFTER INSERT ON asks WHEN new.state = 'open' BEGIN
    INSERT INTO ask_topics VALUES (new.skill, new.topic, 1)
    ON CONFLICT DO UPDATE SET items = items + 1;
END;
CREATE TRIGGER recount_ask AFTER UPDATE OF state, topic ON asks BEGIN
    INSERT INTO ask_topics SELECT new.skill, new.topic, 1 WHERE new.state = 'open'
    ON CONFLICT DO UPDATE SET items = items + 1;
    UPDATE ask_topics SET items = items - (old.state = 'open')
    WHERE skill = old.skill AND topic = old.topic;
    DELETE FROM ask_topics WHERE skill = old.skill AND topic = old.topic AND items = 0;
END;
CREATE TRIGGER uncount_ask AFTER DELETE ON asks WHEN old.state = 'open' BEGIN
    UPDATE ask_topics SET items = items - 1 WHERE skill = old.skill AND topic = old.topic;
    DELETE FROM ask_topics WHERE skill = old.skill AND topic = old.topic AND items = 0;
END;

-- The words of senders and subjects. Searches fill it in, so runs pay nothing for it.
CREATE VIRTUAL TABLE item_words USING fts5(
    words, content = '', columnsize = 0, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TABLE item_words_state (through INTEGER NOT NULL);
INSERT INTO item_words_state VALUES (0);

-- FTS5 would keep a removed row's words on disk, so a removal empties the whole index.
CREATE TRIGGER forget_item_words AFTER DELETE ON items
WHEN old.id <= (SELECT through FROM item_words_state) BEGIN
    INSERT INTO item_words (item_words) VALUES ('delete-all');
    UPDATE item_words_state SET through = 0;
END;

-- Digests of one-time sign-in links and of browsers' cookies.
CREATE TABLE web_keys (
    digest TEXT PRIMARY KEY,
    expires_at REAL NOT NULL
) WITHOUT ROWID;

-- What allowed people sent on Signal. The daemon keeps nothing, so it is stored as it arrives.
CREATE TABLE signal_messages (
    number TEXT NOT NULL,
    sent_ms INTEGER NOT NULL,
    message TEXT, -- JSON; NULL once it is handled
    attempts INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (sent_ms, number)
) WITHOUT ROWID;
CREATE INDEX signal_messages_to_handle ON signal_messages (sent_ms) WHERE message IS NOT NULL;

-- SAI's messages, so that a reaction, a quote or a bare word finds what it is about.
CREATE TABLE signal_posts (
    effect INTEGER PRIMARY KEY REFERENCES effects ON DELETE CASCADE,
    number TEXT NOT NULL,
    sent_ms INTEGER, -- NULL until it is sent; 0 if it never was
    offered TEXT NOT NULL, -- by this message alone
    offered_with TEXT NOT NULL, -- by all that were sent together
    is_chat INTEGER NOT NULL,
    at REAL NOT NULL
);
