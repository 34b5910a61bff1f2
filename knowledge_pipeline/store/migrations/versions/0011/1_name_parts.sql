-- A trigram index on names, as pg_trgm would give. Each character beyond ASCII is a key too, since many Chinese words
-- have only two. A text that contains another has all of that one's keys.
CREATE FUNCTION kp.name_keys(name text) RETURNS integer[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(
    SELECT hashtext(substr(name, place, 3)) FROM generate_series(1, length(name) - 2) place
    UNION ALL SELECT hashtext(letter) FROM string_to_table(name, NULL) letter WHERE octet_length(letter) > 1
);
CREATE INDEX ON kp.documents USING gin (kp.name_keys(lower(name) || lower(coalesce(masked_name, ''))))
WITH (gin_pending_list_limit = 64);

-- The versions whose real or masked name may contain the part, or null if the part is too short to have a key.
-- Any other plan would compute the keys of every name, so `+ 0` and the setting leave only the index above.
CREATE FUNCTION kp.name_candidates(library bigint, part text, at_most integer) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    keys integer[] := kp.name_keys(lower(part));
BEGIN
    RETURN CASE WHEN keys <> '{}' THEN ARRAY(
        SELECT id FROM kp.documents
        WHERE kp.name_keys(lower(name) || lower(coalesce(masked_name, ''))) @> keys AND library_id + 0 = library
        LIMIT at_most
    ) END;
END
$$;
