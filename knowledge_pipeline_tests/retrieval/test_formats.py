"""The same text gets the same score, whichever format it came in."""

import pytest

from knowledge_pipeline.api.search import Question, search_library
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.parsing.office.libreoffice import libreoffice
from knowledge_pipeline_tests.installation import put
from knowledge_pipeline_tests.parsing.contracts import contract, save_all

pytestmark = pytest.mark.slow

SEEDS = range(4)


@pytest.mark.skipif(not libreoffice(), reason="LibreOffice is not installed")
def test_contracts_score_alike_in_every_format(store, embedding_server, tmp_path):
    save_all(SEEDS, tmp_path)
    suffixes = ("docx", "pdf", "html", "md")
    for suffix in suffixes:
        configure_library(store, suffix, {"embedding_profile": embedding_server.profile(), "ocr": False})
        put(store, {f"{seed}.{suffix}": (tmp_path / f"{seed}.{suffix}").read_bytes() for seed in SEEDS}, suffix)

    def scored(suffix, query):
        hits = search_library(store, suffix, Question(query=query)).hits
        return [figure for hit in hits for figure in (hit.score, hit.relevance)]

    for query in (line.text[:40] for seed in SEEDS for line in contract(seed).lines[:12:2]):
        for suffix in suffixes[1:]:
            assert scored(suffix, query) == pytest.approx(scored("docx", query), abs=1e-6), (suffix, query)
