"""Step 1, analyse: checks a query's text and finds its terms. Its vectors are computed on first use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from knowledge_pipeline.analysis.framing import without_framing
from knowledge_pipeline.analysis.phrases import phrases_in
from knowledge_pipeline.analysis.places import without_parts
from knowledge_pipeline.analysis.specifics import period_terms, specifics_in
from knowledge_pipeline.analysis.terms import query_terms, word_id
from knowledge_pipeline.embedding.dense import DenseEncoder, dense_encoder
from knowledge_pipeline.embedding.unrelated import unrelated_vectors
from knowledge_pipeline.embedding.visual import visual_encoder
from knowledge_pipeline.errors import IngestError, UsageError
from knowledge_pipeline.parsing.characters import storable
from knowledge_pipeline.settings import EmbeddingProfile
from knowledge_pipeline.store.caches.revisions import Revisions
from knowledge_pipeline.store.caches.vectors import Vector
from knowledge_pipeline.store.database import Store

# The vectors of one profile and pooling can be compared with each other, and with no others.
Space = tuple[EmbeddingProfile, bool]


class Query:
    """One search's text. A caller that encodes many queries at once may fill `vectors` and `unrelated` beforehand."""

    def __init__(self, text: str, store: Store) -> None:
        settings = store.settings
        if len(text) > settings.max_query_length:
            raise UsageError(f"the query is over {settings.max_query_length} characters; raise KP_MAX_QUERY_LENGTH")
        self.text = without_framing(storable(text))
        if not self.text:
            raise UsageError("the query is empty; give a question or some words to search for")
        self.terms, self.phrases = query_terms(self.text), phrases_in(self.text)
        rest = self.terms.places.rest  # the text without the pages that it names
        self.specifics, self.periods = specifics_in(rest, self.text), period_terms(rest)
        self.proper_names = {term for each in self.specifics if each.is_proper_name for term in each.terms}
        self.plain_words = set(map(word_id, re.findall(r"\b[a-z]{2,}\b", self.text)))  # typed in lower case
        self.subject = query_terms(without_parts(rest)).required  # beyond a page, a figure or a clause
        self.vectors: dict[tuple[Space, str], Vector] = {}
        self.unrelated: dict[Space, Vector] = {}  # the vectors of the unrelated texts
        self.failures: dict[Space | str, str] = {}  # a note on each model that failed
        self._patches: dict[str, Vector] = {}
        self._encoders: dict[EmbeddingProfile, DenseEncoder] = {}
        self._settings, self._revisions = settings, Revisions(store)

    @contextmanager
    def optional(self, model: Space | str, purpose: str, may_fail: bool) -> Iterator[None]:
        """Record a model's error in `failures` and go on, if `may_fail` is set."""
        try:
            yield
        except IngestError as error:
            if not may_fail:
                raise
            self.failures[model] = f"the search by {purpose} was left out, because {error.message}"

    def unrelated_vectors(self, space: Space) -> Vector:
        """Return the vectors of some unrelated texts. The first call in a process loads the model."""
        return self.unrelated[space] if space in self.unrelated else unrelated_vectors(*self._encoder(space))

    def encode(self, space: Space, focus: str | None = None) -> tuple[Vector, Vector]:
        """Return the query's vector, and the one that ranks the passages of the document that it names.

        `focus` is the query without that document's name, which would otherwise draw it to the title page.
        The second vector is halfway between the two texts. Both are encoded in one pass.
        """
        texts = dict.fromkeys((self.text, focus or self.text))
        if missing := [text for text in texts if (space, text) not in self.vectors]:
            encoder, late = self._encoder(space)
            encoded = encoder.encode_queries(missing, late=late)
            self.vectors |= {(space, text): vector for text, vector in zip(missing, encoded, strict=True)}
        whole = self.vectors[space, self.text]
        return whole, (whole + self.vectors[space, focus]) / 2 if focus else whole

    def patches(self, model: str) -> Vector:
        if model not in self._patches:
            settings = self._settings.model_copy(update={"visual_model": model})
            self._patches[model] = visual_encoder(settings, self._revisions).encode_query(self.text)
        return self._patches[model]

    def _encoder(self, space: Space) -> tuple[DenseEncoder, bool]:
        profile, late = space
        if profile not in self._encoders:
            self._encoders[profile] = dense_encoder(profile, self._settings, self._revisions)
        return self._encoders[profile], late and self._encoders[profile].supports_late
