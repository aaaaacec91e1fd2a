-- The entries of one space that one audience may read.
CREATE TABLE shelves (
    id INTEGER PRIMARY KEY,
    space TEXT NOT NULL,
    audience TEXT NOT NULL,
    entries INTEGER NOT NULL DEFAULT 0,
    UNIQUE (space, audience)
) STRICT;

CREATE TABLE entries (
    -- Neighbouring lines of a conversation have neighbouring places, and no place is used twice.
    place INTEGER PRIMARY KEY,
    shelf INTEGER NOT NULL REFERENCES shelves,
    space TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    file TEXT NOT NULL,
    topic TEXT NOT NULL,
    author TEXT NOT NULL,
    at INTEGER NOT NULL,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    text TEXT NOT NULL,
    -- The tokens of `words`, each led by the shelf's id, so that a lookup cannot reach another shelf.
    tokens TEXT NOT NULL,
    UNIQUE (space, id)
) STRICT;
CREATE INDEX entries_by_file ON entries (shelf, file) WHERE file != '';
CREATE INDEX entries_by_session ON entries (session) WHERE session != '';
CREATE INDEX entries_by_turn ON entries (turn) WHERE turn != '';

CREATE VIRTUAL TABLE words USING fts5 (
    tokens, content = 'entries', content_rowid = 'place', tokenize = 'ascii', detail = none, columnsize = 0
);
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
-- A lookup visits every segment, and there is one on each message's path, so segments are merged early.
INSERT INTO words (words, rank) VALUES ('automerge', 2);

-- Where each thread's latest line lies.
CREATE TABLE threads (
    shelf INTEGER NOT NULL,
    thread TEXT NOT NULL,
    place INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (shelf, thread)
) STRICT, WITHOUT ROWID;

-- Turns and note-file entries that must not be indexed again. It holds no text.
CREATE TABLE forgotten (key TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- Apart from `vectors`, so that a scan reads little.
CREATE TABLE sketches (
    place INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    shelf INTEGER NOT NULL,
    sketch BLOB NOT NULL
) STRICT;

CREATE TABLE vectors (place INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE, vector BLOB NOT NULL) STRICT;

CREATE TABLE unembedded (place INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE) STRICT;

CREATE TABLE progress (
    passages INTEGER NOT NULL,
    event INTEGER NOT NULL,
    event_at INTEGER NOT NULL,
    -- What made the stored vectors; empty if nothing ever has.
    model TEXT NOT NULL
) STRICT;
INSERT INTO progress VALUES (0, 0, 0, '');
