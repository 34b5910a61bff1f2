import pytest

from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.installation import put
from knowledge_pipeline_tests.rollout.handbook import FILES, noise


@pytest.fixture
def handbook(store, quick_library, embedding_server):
    embedding_server.dimensions = 512
    put(store, FILES)
    return quick_library


@pytest.fixture
def noisy():
    with serving_embeddings() as server:
        server.rewrite = noise
        yield server
