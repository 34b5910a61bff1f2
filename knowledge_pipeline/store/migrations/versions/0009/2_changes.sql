-- A row for each change of a library's settings. `is_gated` says that it can alter what a search finds.
CREATE TABLE kp.changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    made_at timestamptz NOT NULL DEFAULT now(),
    before jsonb NOT NULL,
    after jsonb NOT NULL,
    is_gated boolean NOT NULL,
    is_rollback boolean NOT NULL DEFAULT false,
    is_undone boolean NOT NULL DEFAULT false,
    state text NOT NULL CHECK (state IN ('pending', 'live', 'held', 'worse', 'accepted', 'replaced')),
    ended_at timestamptz,
    -- Each question's score before the first document was refreshed, and how the change then compared. Neither has text.
    baseline jsonb,
    comparisons jsonb NOT NULL DEFAULT '{}'
);
CREATE INDEX ON kp.changes (library_id, id);

-- What needs a person. A row goes when its cause does. `tell_at` is when the webhook is next tried.
CREATE TABLE kp.alarms (
    library_id bigint NOT NULL REFERENCES kp.libraries,
    kind text NOT NULL,
    message text NOT NULL,
    comparisons jsonb NOT NULL,
    raised_at timestamptz NOT NULL DEFAULT now(),
    tell_at timestamptz DEFAULT now(),
    PRIMARY KEY (library_id, kind)
);

-- A library's latest scores, the last sound ones by question, and the totals of its last report.
CREATE TABLE kp.library_scores (
    library_id bigint PRIMARY KEY REFERENCES kp.libraries,
    scored_at timestamptz,
    scores jsonb NOT NULL DEFAULT '{}',
    reference jsonb NOT NULL DEFAULT '{}',
    reported_at timestamptz,
    reported jsonb NOT NULL DEFAULT '{}'
);

-- The seconds that a unit of each kind of work took, before a backfill overwrote the reports that say so.
CREATE TABLE kp.paces (work text PRIMARY KEY, seconds float NOT NULL);

-- A deleted library's row is used again by the next one of its name.
CREATE FUNCTION kp.forget_scores() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM kp.questions WHERE library_id = NEW.id;
    DELETE FROM kp.changes WHERE library_id = NEW.id;
    DELETE FROM kp.alarms WHERE library_id = NEW.id;
    DELETE FROM kp.library_scores WHERE library_id = NEW.id;
    RETURN NULL;
END
$$;
CREATE TRIGGER forget_scores AFTER UPDATE OF deleted_at ON kp.libraries
FOR EACH ROW WHEN (NEW.deleted_at IS NOT NULL) EXECUTE FUNCTION kp.forget_scores();

-- The query prompt that searches use is now the generation's. It was the library's, where the rest of the profile agreed.
UPDATE kp.generations g SET profile = l.settings -> 'embedding_profile' FROM kp.libraries l
WHERE l.id = g.library_id
  AND g.profile - '{query_prompt,api_key_env,base_url}'::text[]
      = (l.settings -> 'embedding_profile') - '{query_prompt,api_key_env,base_url}'::text[]
  AND rtrim(g.profile ->> 'base_url', '/') IS NOT DISTINCT FROM rtrim(l.settings #>> '{embedding_profile,base_url}', '/');
