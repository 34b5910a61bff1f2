-- Running counts as in kp.tallies, for the versions that have readers. A caller's counts are the library's, less the
-- rows that it may not read. This is a table of its own so that many sets of readers slow no other count.
CREATE TABLE kp.restricted_tallies (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL,
    readers text[] NOT NULL,
    -- Of current versions only.
    recipe jsonb,
    versions bigint NOT NULL,
    live bigint NOT NULL,
    current bigint NOT NULL,
    chunks bigint NOT NULL
);
CREATE INDEX ON kp.restricted_tallies (library_id);

INSERT INTO kp.restricted_tallies (library_id, readers, recipe, versions, live, current, chunks)
SELECT library_id, readers, CASE WHEN is_current THEN recipe END, count(*), count(*) FILTER (WHERE retired_at IS NULL),
    count(*) FILTER (WHERE is_current), coalesce(sum((summary -> 'chunks')::integer) FILTER (WHERE is_current), 0)
FROM kp.documents WHERE readers IS NOT NULL GROUP BY 1, 2, 3;

CREATE FUNCTION kp.tally_restricted(d kp.documents, sign integer) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    added bigint;
BEGIN
    INSERT INTO kp.restricted_tallies (library_id, readers, recipe, versions, live, current, chunks) VALUES (
        d.library_id, d.readers, CASE WHEN d.is_current THEN d.recipe END, sign, sign * (d.retired_at IS NULL)::integer,
        sign * d.is_current::integer, sign * d.is_current::integer * coalesce((d.summary -> 'chunks')::integer, 0)
    ) RETURNING id INTO added;
    IF added % 500 = 0 THEN
        WITH folded AS (
            DELETE FROM kp.restricted_tallies WHERE id = ANY(ARRAY(
                SELECT id FROM kp.restricted_tallies WHERE id > CASE WHEN added % 50000 = 0 THEN 0 ELSE added - 1000 END
                FOR UPDATE SKIP LOCKED
            )) RETURNING *
        )
        INSERT INTO kp.restricted_tallies (library_id, readers, recipe, versions, live, current, chunks)
        SELECT library_id, readers, recipe, sum(versions), sum(live), sum(current), sum(chunks)
        FROM folded GROUP BY 1, 2, 3 HAVING (sum(versions), sum(live), sum(current), sum(chunks)) <> (0, 0, 0, 0);
    END IF;
END
$$;

CREATE FUNCTION kp.tally_restricted_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.readers IS NOT NULL THEN
        PERFORM kp.tally_restricted(OLD, -1);
    END IF;
    IF NEW.readers IS NOT NULL THEN
        PERFORM kp.tally_restricted(NEW, 1);
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER tally_restricted AFTER INSERT OR DELETE ON kp.documents
FOR EACH ROW EXECUTE FUNCTION kp.tally_restricted_change();
CREATE TRIGGER tally_restricted_update AFTER UPDATE ON kp.documents FOR EACH ROW WHEN (
    (OLD.readers, OLD.is_current, OLD.retired_at, OLD.recipe, OLD.summary -> 'chunks')
        IS DISTINCT FROM (NEW.readers, NEW.is_current, NEW.retired_at, NEW.recipe, NEW.summary -> 'chunks')
) EXECUTE FUNCTION kp.tally_restricted_change();
