"""Which unknown words of a query are corrected."""

import pytest

from knowledge_pipeline.analysis.terms import word_id
from knowledge_pipeline.analysis.typos import corrections

KNOWN = dict.fromkeys(map(word_id, ("drug", "trim", "schedule", "weekend")), 3)


@pytest.mark.parametrize(
    ("typed", "meant"), [("schedual", "schedule"), ("weedends", "weekend"), ("dragged", None), ("trips", None)]
)
def test_a_word_with_a_short_stem_is_not_taken_for_another(typed, meant):
    found = corrections({word_id(typed): typed}, lambda terms: KNOWN)
    assert [each.terms for each in found.values()] == ([(word_id(meant),)] if meant else [])
