-- Vectors take half the room. A table of search rows stays as it is, because its graph would have to be built again.
ALTER TABLE kp.vectors ALTER embedding TYPE halfvec;
ALTER TABLE kp.generations ADD is_half boolean NOT NULL DEFAULT true;
UPDATE kp.generations SET is_half = false WHERE dimension IS NOT NULL;
