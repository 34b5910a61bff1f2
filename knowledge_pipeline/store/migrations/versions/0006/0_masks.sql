-- `masker` is the version of the masker that last went over a library's index. The store compares it when it opens.
-- `name_key` is the secret from which the tags in masked names are derived.
ALTER TABLE kp.libraries ADD masker integer NOT NULL DEFAULT 0, ADD name_key uuid NOT NULL DEFAULT gen_random_uuid();

-- `masked_name` is set only if the library masks and the name holds personal data.
ALTER TABLE kp.documents
    ADD masked_name text,
    ADD shown_name text NOT NULL GENERATED ALWAYS AS (coalesce(masked_name, name)) STORED;
CREATE INDEX ON kp.documents (library_id, shown_name);
