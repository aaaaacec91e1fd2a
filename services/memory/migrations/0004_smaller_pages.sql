-- A lookup wants a word's latest places, and reads a whole page of each segment to find where its list ends.
INSERT INTO words (words, rank) VALUES ('pgsz', 1000);
