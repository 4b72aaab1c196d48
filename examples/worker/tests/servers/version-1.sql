-- A database as the worker of version 1 leaves it, with two patches applied and one refused. Never change this file.
CREATE SCHEMA worker;
CREATE TABLE worker.format (version integer NOT NULL);
CREATE TABLE worker.entities (id text PRIMARY KEY, fields jsonb NOT NULL DEFAULT '{}');
CREATE TABLE worker.handled (
    entity text NOT NULL,
    patch text NOT NULL,
    refusal text,
    handled_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (entity, patch)
);

INSERT INTO worker.format VALUES (1);
INSERT INTO worker.entities VALUES ('0', '{"all": [0, 1], "last": 1, "count": 2}');
INSERT INTO worker.handled (entity, patch, refusal) VALUES
    ('0', '0', NULL),
    ('0', '1', NULL),
    ('0', 'refused', 'cannot add to "all", which is not an integer');
