"""Libraries that follow a place: their folder in the inbox, or a source. `sweep` admits what a `listing` shows."""
