UPDATE worker.format SET version = 2;

-- The id of the last patch that has had its verdict. The next one may name it after its row in `handled` is deleted.
ALTER TABLE worker.entities ADD last_patch text;

-- Patches that arrived before the patch named in `after`. The broker no longer has them.
CREATE TABLE worker.waiting (
    arrival bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    arrived_at timestamptz NOT NULL DEFAULT now(),
    entity text NOT NULL,
    patch text NOT NULL,
    after text NOT NULL,
    message bytea NOT NULL,
    -- `ready` once `after` has had its verdict, and `refused` until the broker has the message as a dead letter.
    state text NOT NULL DEFAULT 'early' CHECK (state IN ('early', 'ready', 'refused')),
    refusal text,
    -- Copies of one patch may follow different patches, and the first copy may depend on nothing that the second does.
    UNIQUE (entity, patch, after)
);
CREATE INDEX ON worker.waiting (entity, after);
CREATE INDEX ON worker.waiting (entity, state, arrival) WHERE state <> 'early';
