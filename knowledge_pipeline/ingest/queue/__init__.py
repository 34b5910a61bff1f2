"""Works off the queue: makes attempts at tasks, estimates their cost, reports progress and parses ahead."""
