"""Defaults and bounds that the command line shares with `kp config`. It imports nothing, so `kp --help` stays quick."""

MAX_PRIORITY = 1_000_000  # a library's priority in a workspace lies within this, above or below zero
SOURCE_INTERVAL = 10  # seconds between two listings of a source
MAX_SOURCE_INTERVAL = 31 * 24 * 3600

# Both are percent-encoded, because a header is ASCII.
GROUPS_HEADER = "X-Groups"
NOTE_HEADER = "X-Search-Note"
BASE_URL = r"^(?:https?://[^\x00-\x20/?#][^\x00-\x20?#]*)?$"  # a source's base URL may be empty
