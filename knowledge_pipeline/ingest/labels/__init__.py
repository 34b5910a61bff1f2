"""Decides a document's readers and tags, from the request, from a source's rules, and from earlier versions.

No group may read a text that nobody gave it. A label changes only if the request says so, and the result reports the
change. `store/catalog/relabelling.py` derives the labels in effect from those that were given.
"""
