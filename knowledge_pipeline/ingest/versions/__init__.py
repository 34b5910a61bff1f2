"""Manages stored versions: publishing, staleness, index generations, deletion and verification."""
