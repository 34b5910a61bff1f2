-- In a library that masks, unmasked chunks leave the index, and every document is queued to be masked.
-- A document in another generation than the one that answers may have left unmasked chunks in that one.
UPDATE kp.documents d SET recipe = recipe || '{"index": "withdrawn"}'
FROM kp.libraries l
WHERE l.id = d.library_id AND l.settings @> '{"pii_mask": true}' AND d.is_current AND (
    NOT recipe @> '{"pii_mask": true}'
    OR recipe -> 'index' <> to_jsonb(l.active_generation_id) AND summary #> '{quality,pii}' <> '{}'
);

UPDATE kp.tasks t SET state = 'pending', holder = NULL, step = NULL, error = NULL, attempt = attempt + 1
FROM kp.documents d JOIN kp.libraries l ON l.id = d.library_id
WHERE t.document_id = d.id AND t.kind = 'text' AND d.is_current AND l.settings @> '{"pii_mask": true}';

DO $$
DECLARE
    generation record;
BEGIN
    FOR generation IN
        SELECT id, 'search_' || id AS search FROM kp.generations
        WHERE dimension IS NOT NULL AND library_id IN (SELECT library_id FROM kp.document_states WHERE awaits_masking)
    LOOP
        EXECUTE format(
            $statements$
            DELETE FROM kp.chunks
            WHERE generation_id = %1$s AND name_id IN (SELECT name_id FROM kp.document_states WHERE awaits_masking);
            DELETE FROM kp.%2$I WHERE name_id IN (SELECT name_id FROM kp.document_states WHERE awaits_masking);
            UPDATE kp.generations SET (row_count, total_length) = (SELECT count(*), coalesce(sum(length), 0) FROM kp.%2$I)
            WHERE id = %1$s;
            DELETE FROM kp.terms WHERE generation_id = %1$s;
            INSERT INTO kp.terms SELECT %1$s, unnest(term_ids), count(*) FROM kp.%2$I GROUP BY 2;
            $statements$,
            generation.id, generation.search
        );
    END LOOP;
END
$$;

-- The cached copies of those chunks go too. Their vectors go when each document is published again.
DELETE FROM kp.artefacts a
WHERE kind NOT IN ('pages', 'preview', 'preview_boxes')
  AND EXISTS (
      SELECT FROM kp.document_states d JOIN kp.libraries l ON l.id = d.library_id
      WHERE d.blob_sha = a.blob_sha AND l.settings @> '{"pii_mask": true}'
        AND (d.awaits_masking OR NOT coalesce(d.recipe @> '{"pii_mask": true}', false))
  )
  AND NOT EXISTS (
      SELECT FROM kp.document_states d, jsonb_each_text(d.summary -> 'artefacts') used
      WHERE d.blob_sha = a.blob_sha AND d.is_current AND NOT d.awaits_masking AND used.value = a.key
  );
