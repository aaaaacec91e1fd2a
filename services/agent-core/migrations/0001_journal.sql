-- Times are Unix seconds. Each `json` column holds the engine's record of that name.

-- The arrivals that have been dealt with.
CREATE TABLE seen (key TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;

-- What waits for its session, in the order of arrival.
CREATE TABLE inputs (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, json TEXT NOT NULL);

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    one_off INTEGER NOT NULL,
    json TEXT NOT NULL
);
CREATE INDEX sessions_by_conversation ON sessions (conversation) WHERE NOT one_off;

-- Only ever appended to. `keep_from` is set on summaries.
CREATE TABLE entries (
    session INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    keep_from INTEGER,
    json TEXT NOT NULL,
    UNIQUE (session, seq)
);
CREATE INDEX summaries ON entries (session, seq, keep_from) WHERE keep_from IS NOT NULL;

-- `conversation` is NULL for a delegate, which its parent resumes.
CREATE TABLE turns (id TEXT NOT NULL UNIQUE, conversation TEXT, unfinished INTEGER NOT NULL, json TEXT NOT NULL);
CREATE INDEX turns_by_conversation ON turns (conversation);
CREATE INDEX unfinished_turns ON turns (unfinished) WHERE unfinished;

CREATE TABLE model_calls (id INTEGER PRIMARY KEY, turn TEXT NOT NULL, json TEXT NOT NULL);
CREATE INDEX model_calls_by_turn ON model_calls (turn);

-- The body of a model call: the first `head` bytes of the request `base`, then `middle`, then its last `tail` bytes.
-- A chain starts with a whole body, which has no base, and is removed as one.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY,
    chain INTEGER NOT NULL,
    at INTEGER NOT NULL,
    base INTEGER,
    head INTEGER NOT NULL,
    tail INTEGER NOT NULL,
    middle BLOB NOT NULL
);

CREATE TABLE spending (
    day TEXT NOT NULL,
    account TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (day, account)
) WITHOUT ROWID;

-- `settled` is NULL while a parcel waits; `failure` says why one was given up on.
CREATE TABLE outbox (id TEXT NOT NULL UNIQUE, person TEXT, settled INTEGER, failure TEXT, json TEXT NOT NULL);
CREATE INDEX outbox_by_settling ON outbox (settled);

CREATE TABLE facts (kind TEXT NOT NULL, key TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;

-- Kept until every listener has taken them. An id is never used again.
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, json TEXT NOT NULL);
