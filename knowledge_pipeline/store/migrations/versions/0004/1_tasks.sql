-- When a task was queued, if it is waiting or under way. Otherwise, when it ended, if that is known.
ALTER TABLE kp.tasks ADD since timestamptz;
ALTER TABLE kp.tasks ALTER since SET DEFAULT now();
UPDATE kp.tasks SET since = now() WHERE is_owed;
CREATE INDEX ON kp.tasks (since);
CREATE INDEX ON kp.tasks (kind) WHERE state = 'failed';

CREATE FUNCTION kp.stamp_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.since := now();
    RETURN NEW;
END
$$;
CREATE TRIGGER stamp BEFORE UPDATE OF state ON kp.tasks FOR EACH ROW
WHEN ((OLD.state IN ('pending', 'processing')) <> (NEW.state IN ('pending', 'processing')))
EXECUTE FUNCTION kp.stamp_task();
