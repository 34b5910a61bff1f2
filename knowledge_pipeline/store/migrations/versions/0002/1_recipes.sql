-- These recipes do not record the stages' versions. An empty list of stages makes each document stale once.
UPDATE kp.documents SET recipe = recipe || '{"stages": ""}' WHERE recipe IS NOT NULL;
