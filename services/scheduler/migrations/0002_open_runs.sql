CREATE INDEX open_runs ON runs (seq) WHERE running;
