"""A query's text, checked, and the forms that the legs need of it, each made at most once."""

from functools import cache, cached_property
from statistics import median

from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding.dense import DenseEncoder, dense_encoder
from knowledge_pipeline.embedding.sparse import query_terms
from knowledge_pipeline.embedding.visual import visual_encoder
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.parsing.characters import storable
from knowledge_pipeline.settings import EmbeddingProfile, Settings
from knowledge_pipeline.store.vectors import Vector

# The vectors of one profile and pooling can be compared with each other, and with no others.
Space = tuple[EmbeddingProfile, bool]
# On subjects so far apart that no query is near most of them.
UNRELATED = (
    "The ferry leaves the north pier at seven and takes about forty minutes in calm weather.",
    "Fold the flour into the batter, then bake until the top is firm and golden.",
    "The committee put off its vote on the budget until the auditors had reported.",
    "Restart the router if the status light is still blinking after two minutes.",
    "这种鸟在秋天飞往南方的湿地，以小鱼和昆虫为食。",
    "这座石桥建于明代，后来经过多次重修，至今仍可通行。",
    "主队在下半场连进两球，最终赢得了这场比赛。",
)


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

    def unrelated_cosine(self, space: Space) -> float:
        """The cosine that this model gives the query and a text that has nothing to do with it."""
        profile, late = space
        encoder = dense_encoder(profile, self._settings)
        return float(median(_unrelated_vectors(encoder, late and encoder.supports_late) @ self.vector(space)))

    def patches(self, model: str) -> Vector:
        if model not in self._patches:
            settings = self._settings.model_copy(update={"visual_model": model})
            self._patches[model] = visual_encoder(settings).encode_query(self.text)
        return self._patches[model]


@cache
def _unrelated_vectors(encoder: DenseEncoder, late: bool) -> Vector:
    return encoder.encode([Passage(text, Window(text, 0, len(text)) if late else None) for text in UNRELATED])
