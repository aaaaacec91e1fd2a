-- What a server offers besides its tools.
ALTER TABLE tool_lists ADD COLUMN instructions TEXT NOT NULL DEFAULT '';
ALTER TABLE tool_lists ADD COLUMN has_resources INTEGER NOT NULL DEFAULT 0;
