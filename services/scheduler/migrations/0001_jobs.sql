-- Times are Unix seconds. Each `body` is JSON, and the other columns repeat what queries need of it.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    next_run INTEGER,
    -- Set when it was made in a chat.
    person TEXT,
    -- When a one-off job ran, or a job left its file.
    over_at INTEGER,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_next_run ON jobs (next_run) WHERE next_run IS NOT NULL;
CREATE INDEX jobs_by_person ON jobs (person) WHERE person IS NOT NULL;

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    job TEXT NOT NULL,
    started INTEGER NOT NULL,
    running INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_job ON runs (job, seq);

-- Wakes that the bus has not stored yet.
CREATE TABLE wakes (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    by_hand INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;

-- What each tool call that changed something was told, for when it is repeated.
CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    at INTEGER NOT NULL,
    answer TEXT NOT NULL
) STRICT;

-- What the owner has been alerted to, and need not hear again.
CREATE TABLE alerted (topic TEXT PRIMARY KEY) STRICT;
