-- For each tag that is a time, its start and its end as they are written, in whatever zone. Python reads them.
ALTER TABLE kp.documents ADD tag_times jsonb NOT NULL DEFAULT '{}';
DROP FUNCTION kp.tag_time;
