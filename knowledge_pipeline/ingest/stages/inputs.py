"""Lists the settings and code versions that stages can read, and says when each affects a document."""

from collections.abc import Iterator, Sequence

from knowledge_pipeline.analysis.terms import TOKENIZER_VERSION
from knowledge_pipeline.chunking.strategies import strategy_version
from knowledge_pipeline.embedding.dense import profile_key
from knowledge_pipeline.parsing.formats import OFFICE_SUFFIXES, all_formats, find_format, suffix_of
from knowledge_pipeline.quality import MASK_VERSION
from knowledge_pipeline.settings import LibrarySettings, Settings
from knowledge_pipeline.store.catalog.documents import DocumentRow, Recipe

PARSER = "parser"  # this input expands to the version of the document's parser, and the settings that its format reads
INDEX = "index"  # the id of the generation that the document is published in
# This replaces the generation's id while a document awaits masking; `kp.document_states` reads it.
WITHDRAWN = "withdrawn"
FELL_BACK = "fell back"  # this replaces a stage's version if the stage fell back after a transient error
# A recipe has this key if the document's refresh failed, and its stored chunks were carried to the new generation.
KEPT = "kept"
KEYWORDS = "keywords"  # KEPT has this value if those chunks could not be encoded either


def values(settings: LibrarySettings, installation: Settings) -> Recipe:
    return {
        **settings.model_dump(),
        **_code_versions_by_input(settings),
        "embedding_profile": profile_key(settings.embedding_profile),
        "visual_model": installation.visual_model,
        "llm_model": installation.llm_base_url and installation.llm_model,
    }


def code_versions(reads: Sequence[str]) -> list[object]:
    return [
        version for name, version in _code_versions_by_input(LibrarySettings()).items() if name.split()[-1] in reads
    ]


def for_format(reads: Sequence[str], document_name: str) -> Iterator[str]:
    for name in reads:
        if name != PARSER:
            yield name
        elif row := find_format(document_name):
            yield from (f"{row.name} parser", *row.settings)


def kinds_that_apply(document: DocumentRow, has_scans: bool) -> set[str]:
    applies = {"text": True, "visual": has_scans, "preview": suffix_of(document.name) in OFFICE_SUFFIXES}
    return set(filter(applies.get, applies))


def without_effect(wanted: Recipe, has_pictures: bool) -> set[str]:
    """Return the inputs that do not affect a document. They stay out of its recipe, so they never make it stale."""
    has_effect = {
        "ocr": has_pictures,
        "visual_model": wanted["visual"],
        "max_scan_pages": wanted["visual"],
        "late_window_tokens": wanted["chunk_strategy"] == "late",
        # Only the lack of an LLM is recorded. Otherwise a shell without KP_LLM_MODEL would find the library stale.
        "llm_model": wanted["chunk_strategy"] == "contextual" and not wanted["llm_model"],
    }
    return {name for name, effect in has_effect.items() if not effect}


def _code_versions_by_input(settings: LibrarySettings) -> Recipe:
    return {
        **{f"{row.name} parser": row.version for row in all_formats()},
        "chunker": strategy_version(settings.chunk_strategy),
        "masker": MASK_VERSION,
        "tokenizer": TOKENIZER_VERSION,
    }
