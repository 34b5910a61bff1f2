"""Changes a live library safely, with a plan beforehand, a quality gate, daily scores and rollback."""
