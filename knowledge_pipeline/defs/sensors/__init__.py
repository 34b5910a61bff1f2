"""The sensors: they admit files, request runs and report failures."""
