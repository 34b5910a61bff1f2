import pytest

from knowledge_pipeline.analysis.packed_terms import PackedTerms, pack
from knowledge_pipeline.analysis.terms import term_counts


@pytest.mark.parametrize("counts", [{}, {2**63 - 1: 1, -(2**63): 70_000, 0: 2}, term_counts("年假 leave, more leave")])
def test_packed_counts_are_the_same_mapping(counts):
    terms = PackedTerms(pack(counts))
    assert (dict(terms), len(terms), terms.get(7)) == (counts, len(counts), None)
