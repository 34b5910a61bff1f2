-- A deleted version can be restored for some days after deleted_at. For those deleted before, they start now.
ALTER TABLE kp.documents ADD deleted_at timestamptz;
UPDATE kp.documents SET deleted_at = now() WHERE is_deleted;
