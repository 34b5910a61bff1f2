import gc
import weakref

import pytest

from knowledge_pipeline.ingest.stages.encoding import encoder_of, unload_unused_models
from knowledge_pipeline_tests.installation import prose, put

pytestmark = pytest.mark.slow


def test_an_encoder_is_kept_until_no_library_is_set_to_it_or_answers_with_it(store, quick_library, embedding_server):
    put(store, {"a.md": prose("pump")})
    profile = embedding_server.profile()
    encoder = encoder_of(store, profile)

    def is_kept():
        unload_unused_models(store)
        return encoder_of(store, profile) is encoder

    assert quick_library.search("pump")
    assert is_kept()
    quick_library.configure(embedding_profile=profile.model_copy(update={"document_prompt": "passage: "}))
    assert is_kept()
    quick_library.backfill()
    assert not is_kept()

    freed, encoder = weakref.ref(encoder), None
    gc.collect()
    assert freed() is None
