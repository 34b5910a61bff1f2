"""What executes the definitions: the instance, runs over a range of partitions, and their events."""
