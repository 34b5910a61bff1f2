"""Readers and tags: what a request or a source's rules give, and what a new version inherits.

No group reads a text that nobody gave it, and no label changes unless the request says so and the result tells it.
`store/catalog/relabelling.py` derives what holds from what was given.
"""
