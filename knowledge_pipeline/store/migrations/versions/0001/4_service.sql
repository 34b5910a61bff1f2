-- Bearer tokens. Only a secret's hash is kept.
CREATE TABLE kp.tokens (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    library_id bigint NOT NULL REFERENCES kp.libraries,
    digest bytea NOT NULL UNIQUE,
    can_write boolean NOT NULL,
    label text,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A deleted library's row is used again by the next one of its name, to which its tokens must not pass.
CREATE FUNCTION kp.revoke_tokens() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM kp.tokens WHERE library_id = NEW.id;
    RETURN NULL;
END
$$;
CREATE TRIGGER revoke_tokens AFTER UPDATE OF deleted_at ON kp.libraries
FOR EACH ROW WHEN (NEW.deleted_at IS NOT NULL) EXECUTE FUNCTION kp.revoke_tokens();

-- Files that wait for their table of contents to be confirmed. The owner's have no token.
CREATE TABLE kp.unconfirmed (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    token_id bigint REFERENCES kp.tokens ON DELETE CASCADE,
    name text NOT NULL,
    data bytea NOT NULL,
    -- The pages that the user chose as the table of contents, if any.
    chosen_pages integer[],
    expires_at timestamptz NOT NULL
);
ALTER TABLE kp.unconfirmed ALTER data SET STORAGE EXTERNAL; -- PDF and CHM files are compressed already
