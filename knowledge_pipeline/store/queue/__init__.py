"""The work on documents: tasks, the leases under which they run, and counts of what is waiting."""
