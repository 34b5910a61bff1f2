"""A query's text, checked, and the forms that the legs need of it, each made at most once."""

from functools import cached_property

from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.embedding.sparse import query_terms
from knowledge_pipeline.embedding.visual import visual_encoder
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.parsing.dispatch import storable
from knowledge_pipeline.settings import EmbeddingProfile, Settings
from knowledge_pipeline.store.vectors import Vector

# The vectors of one profile and pooling can be compared with each other, and with no others.
Space = tuple[EmbeddingProfile, bool]


class Query:
    """`vectors` may be filled beforehand by a caller that encodes many queries at once, or elsewhere."""

    def __init__(self, text: str, settings: Settings) -> None:
        if len(text) > settings.max_query_length:
            raise UsageError(f"the query is over {settings.max_query_length} characters; raise KP_MAX_QUERY_LENGTH")
        self.text = storable(text).strip()
        if not self.text:
            raise UsageError("the query is empty; give a question or some words to search for")
        self.vectors: dict[Space, Vector] = {}
        self._patches: dict[str, Vector] = {}
        self._settings = settings

    @cached_property
    def terms(self) -> dict[int, float]:
        return query_terms(self.text)

    def vector(self, space: Space) -> Vector:
        if space not in self.vectors:
            profile, late = space
            encoder = dense_encoder(profile, self._settings)
            self.vectors[space] = encoder.encode_queries([self.text], late=late and encoder.supports_late)[0]
        return self.vectors[space]

    def patches(self, model: str) -> Vector:
        if model not in self._patches:
            settings = self._settings.model_copy(update={"visual_model": model})
            self._patches[model] = visual_encoder(settings).encode_query(self.text)
        return self._patches[model]
