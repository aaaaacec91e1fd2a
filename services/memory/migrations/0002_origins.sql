-- The outside text that was in view when an entry was written, as JSON.
ALTER TABLE entries ADD COLUMN outside TEXT NOT NULL DEFAULT '[]';
