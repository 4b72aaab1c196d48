CREATE SCHEMA worker;

CREATE TABLE worker.format (version integer NOT NULL);
INSERT INTO worker.format VALUES (1);

CREATE TABLE worker.entities (
    id text PRIMARY KEY,
    fields jsonb NOT NULL DEFAULT '{}'
);

-- Every patch that has had its verdict. `refusal` is null if it was applied.
CREATE TABLE worker.handled (
    entity text NOT NULL,
    patch text NOT NULL,
    refusal text,
    handled_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (entity, patch)
);
