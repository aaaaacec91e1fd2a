-- The ids of the entries that tidying drew a note from, as JSON.
ALTER TABLE entries ADD COLUMN drawn_from TEXT NOT NULL DEFAULT '[]';
CREATE INDEX notes ON entries (shelf, place) WHERE kind NOT IN ('said', 'reply');

-- The entries that are kept for the history alone. `json` says when and why.
CREATE TABLE retired (
    place INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    successor TEXT,
    json TEXT NOT NULL
) STRICT;

-- The sentences of conversation that tell a retired note.
CREATE TABLE outdated (
    place INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    note INTEGER NOT NULL,
    sentence TEXT NOT NULL,
    PRIMARY KEY (place, note, sentence)
) STRICT, WITHOUT ROWID;

-- The last line of each session that tidying has read.
CREATE TABLE tidied (
    shelf INTEGER NOT NULL,
    session TEXT NOT NULL,
    place INTEGER NOT NULL,
    PRIMARY KEY (shelf, session)
) STRICT, WITHOUT ROWID;

-- The vectors of a few sentences about nothing in particular, against which nearness is measured.
CREATE TABLE background (vector BLOB NOT NULL) STRICT;
