-- `identity` is a digest of the server's command or URL, so a name that is pointed elsewhere inherits nothing.

CREATE TABLE tool_lists (
    server   TEXT PRIMARY KEY,
    identity TEXT NOT NULL,
    tools    TEXT NOT NULL
) STRICT;

CREATE TABLE logins (
    server        TEXT PRIMARY KEY,
    identity      TEXT NOT NULL,
    client_secret TEXT,
    credentials   TEXT NOT NULL
) STRICT;
