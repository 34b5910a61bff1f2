-- A task that keeps meeting a passing fault is queued again at retry_at, for a day from failing_since.
ALTER TABLE kp.tasks ADD failing_since timestamptz, ADD retry_at timestamptz;
CREATE INDEX ON kp.tasks (retry_at) WHERE retry_at IS NOT NULL;

-- The revision of each hub model that this store's vectors come from. It is set when the model is first used.
CREATE TABLE kp.model_revisions (
    model text PRIMARY KEY,
    revision text NOT NULL
);
