-- A digest of what each message of a messenger says now, by which an edit is told from a repeat. A messenger may report
-- a message of any age as edited, so these are kept for good, like the sessions.
CREATE TABLE wordings (message TEXT PRIMARY KEY, digest INTEGER NOT NULL) WITHOUT ROWID;
