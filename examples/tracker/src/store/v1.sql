CREATE TABLE identity (name TEXT NOT NULL) STRICT;
INSERT INTO identity VALUES (lower(hex(randomblob(8))));

-- A deleted issue keeps its row, without its text, so that a client that was away still hears of the deletion, and
-- its id and its creation key are never used again.
CREATE TABLE issues (
    id           INTEGER PRIMARY KEY,
    revision     INTEGER NOT NULL UNIQUE,
    title        TEXT NOT NULL,
    status       TEXT NOT NULL,
    assignee     TEXT NOT NULL,
    priority     TEXT NOT NULL,
    updated      INTEGER NOT NULL,
    deleted      INTEGER NOT NULL DEFAULT 0,
    creation_key TEXT UNIQUE,
    description  TEXT NOT NULL
) STRICT;

CREATE INDEX deleted_issues ON issues (id) WHERE deleted;

CREATE VIRTUAL TABLE words USING fts5(
    title, description, content = 'issues', content_rowid = 'id', tokenize = 'unicode61 remove_diacritics 2'
);
