-- Running counts of a library's versions: a count is the sum of its rows. A change adds a row, so no writer waits.
CREATE TABLE kp.tallies (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL,
    -- Of current versions only.
    recipe jsonb,
    versions bigint NOT NULL,
    live bigint NOT NULL,
    current bigint NOT NULL,
    chunks bigint NOT NULL,
    -- Rises with every change to a current version.
    changes bigint NOT NULL
);
CREATE INDEX ON kp.tallies (library_id);

INSERT INTO kp.tallies (library_id, recipe, versions, live, current, chunks, changes)
SELECT library_id, CASE WHEN is_current THEN recipe END, count(*), count(*) FILTER (WHERE retired_at IS NULL),
    count(*) FILTER (WHERE is_current), coalesce(sum((summary -> 'chunks')::integer) FILTER (WHERE is_current), 0), 0
FROM kp.documents GROUP BY 1, 2;

CREATE FUNCTION kp.tally(d kp.documents, sign integer) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    added bigint;
BEGIN
    INSERT INTO kp.tallies (library_id, recipe, versions, live, current, chunks, changes) VALUES (
        d.library_id, CASE WHEN d.is_current THEN d.recipe END, sign, sign * (d.retired_at IS NULL)::integer,
        sign * d.is_current::integer, sign * d.is_current::integer * coalesce((d.summary -> 'chunks')::integer, 0),
        d.is_current::integer
    ) RETURNING id INTO added;
    -- Most folds read only the latest rows: a long transaction would otherwise pass over all that it has deleted.
    IF added % 500 = 0 THEN
        WITH folded AS (
            DELETE FROM kp.tallies WHERE id = ANY(ARRAY(
                SELECT id FROM kp.tallies WHERE id > CASE WHEN added % 50000 = 0 THEN 0 ELSE added - 1000 END
                FOR UPDATE SKIP LOCKED
            )) RETURNING *
        )
        INSERT INTO kp.tallies (library_id, recipe, versions, live, current, chunks, changes)
        SELECT library_id, recipe, sum(versions), sum(live), sum(current), sum(chunks), sum(changes)
        FROM folded GROUP BY 1, 2;
    END IF;
END
$$;

CREATE FUNCTION kp.tally_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        PERFORM kp.tally(OLD, -1);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        PERFORM kp.tally(NEW, 1);
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER tally AFTER INSERT OR DELETE ON kp.documents FOR EACH ROW EXECUTE FUNCTION kp.tally_change();
CREATE TRIGGER tally_update AFTER UPDATE ON kp.documents FOR EACH ROW WHEN (
    (OLD.is_current, OLD.retired_at) IS DISTINCT FROM (NEW.is_current, NEW.retired_at) OR NEW.is_current AND
    (OLD.recipe, OLD.summary -> 'chunks', OLD.source, OLD.metadata, OLD.readers)
        IS DISTINCT FROM (NEW.recipe, NEW.summary -> 'chunks', NEW.source, NEW.metadata, NEW.readers)
) EXECUTE FUNCTION kp.tally_change();

-- The recipes that a library's current versions have. They are few, so a query asks these which are stale.
CREATE VIEW kp.recipes AS
SELECT library_id, recipe, sum(current)::bigint AS documents, sum(chunks)::bigint AS chunks
FROM kp.tallies GROUP BY 1, 2 HAVING sum(current) > 0;
