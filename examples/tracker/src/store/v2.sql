-- The idempotency keys of the patches and deletions that have been applied. They are kept for good, since a client can
-- be offline for any time.
CREATE TABLE applied (key TEXT PRIMARY KEY, issue INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- Each start of a server, with the newest revision that it found. A backup lacks the runs that began after it was taken,
-- and its last run ends early, so a client can tell that one has been restored.
CREATE TABLE runs (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, after_revision INTEGER NOT NULL) STRICT;

-- A deleted issue now keeps its text for a while, so that it can be restored.
CREATE INDEX restorable_issues ON issues (updated) WHERE deleted AND title || description || assignee != '';

-- The index has folded text, which SQLite cannot make, so the program fills it.
DROP TABLE words;
CREATE VIRTUAL TABLE words USING fts5(
    title, description, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 0'
);
