from pathlib import Path

import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.installation import fresh_store, prose, put
from knowledge_pipeline_tests.server.service import serving

POLICY = Path(__file__).parents[2] / "samples" / "travel-policy.pdf"


@pytest.fixture(scope="module")
def company(cluster, tmp_path_factory):
    """A service whose library `company` has open documents and one for each of two groups, beside `handbook`."""
    with fresh_store(cluster, tmp_path_factory.mktemp("company")) as store, serving_embeddings() as endpoint:
        for name in ("company", "handbook"):
            Library(store, name).configure(visual=False, ocr=False, embedding_profile=endpoint.profile())
        put(store, {POLICY.name: POLICY.read_bytes()}, "handbook")
        put(store, {"log.txt": prose("bonus", 5)}, "company", metadata={"team": "all"})
        put(store, {"hr/pay.md": "# Pay\n\nWhat is the bonus? Nine zircons."}, "company", readers=["hr"])
        put(store, {"sales/plan.md": "# Plan\n\nWhat is the bonus? Four garnets."}, "company", readers=["sales"])
        with serving(store) as service:
            yield service


@pytest.fixture(scope="module")
def token(company):
    return create_token(company.store, "company", can_write=False, is_application=True)[0]
