"""The work owed to documents: attempts at it, its estimated cost, its progress, and parsing ahead."""
