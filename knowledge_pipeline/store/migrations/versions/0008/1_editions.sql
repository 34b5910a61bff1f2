-- A version's own date, whether it is a draft, and the evidence. `date` is ISO text, as precise as is known.
ALTER TABLE kp.documents ADD dating jsonb, ADD date text, ADD date_start date;

-- A row for each searchable document. Those with one `series` are editions of one another.
CREATE SEQUENCE kp.series;
CREATE TABLE kp.editions (
    name_id bigint PRIMARY KEY,
    library_id bigint NOT NULL,
    document_id bigint NOT NULL UNIQUE REFERENCES kp.documents ON DELETE CASCADE,
    name text NOT NULL,
    series bigint NOT NULL,
    reason text,
    -- What its tags say of other documents. `amends` repeats a part of that, for a search to look up.
    links jsonb NOT NULL,
    amends text[] NOT NULL,
    -- Its dating before any tag, and hashes of its text.
    found jsonb NOT NULL,
    fingerprint jsonb NOT NULL,
    is_brief boolean NOT NULL GENERATED ALWAYS AS ((fingerprint -> 'is_brief')::boolean) STORED
);
CREATE INDEX ON kp.editions (series);
CREATE INDEX ON kp.editions (library_id) WHERE amends <> '{}';

-- A new document is compared only with those that share a key with it.
CREATE TABLE kp.edition_keys (
    library_id bigint NOT NULL,
    key bigint NOT NULL,
    name_id bigint NOT NULL REFERENCES kp.editions ON DELETE CASCADE,
    PRIMARY KEY (library_id, key, name_id)
);
CREATE INDEX ON kp.edition_keys (name_id);
