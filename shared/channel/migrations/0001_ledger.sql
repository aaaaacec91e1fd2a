-- Keys start with sent/, preview/ or cursor/. Values are JSON.
CREATE TABLE ledger (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    written_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
