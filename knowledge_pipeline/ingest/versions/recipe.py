"""What a document's index rows were made with, to tell when they are stale.

A library has one `wanted` recipe. A document records only the ingredients that bore on it, so a change of
`pdf_engine` leaves Word files fresh. It is stale when its recipe is no longer part of the wanted one.
"""

from knowledge_pipeline.chunking import CHUNKING_VERSION
from knowledge_pipeline.document import Chunking, ParsedDocument
from knowledge_pipeline.embedding.dense import profile_key
from knowledge_pipeline.embedding.sparse import TOKENIZER_VERSION
from knowledge_pipeline.parsing.formats import FORMATS, format_of
from knowledge_pipeline.quality import MASK_VERSION
from knowledge_pipeline.settings import LibrarySettings, Settings
from knowledge_pipeline.store import generations
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow, Recipe
from knowledge_pipeline.store.libraries import LibraryRow

INDEX = "index"  # the id of the generation that the document was last published to
ALWAYS = (INDEX, "chunker", "chunk_strategy", "chunk_size", "chunk_overlap", "pii_mask")
PARSING = ("pdf_engine", "ocr", *(f"{row.name} parser" for row in FORMATS))
VISUAL = ("visual", "visual_model", "max_scan_pages")


def generation_key(settings: LibrarySettings) -> str:
    """Vectors pooled by span cannot be ranked beside others, so `late` has an index to itself too."""
    pooling = "late" if settings.chunk_strategy == "late" else "plain"
    return f"{profile_key(settings.embedding_profile)}:{pooling}:{TOKENIZER_VERSION}"


def wanted(db: Db, library: LibraryRow, settings: Settings) -> Recipe:
    return {
        **library.settings.model_dump(exclude={"embedding_profile", "purpose", "rule_set"}),
        **{f"{row.name} parser": row.version for row in FORMATS},
        INDEX: generations.id_of(db, library.id, generation_key(library.settings)),
        "chunker": CHUNKING_VERSION,
        "masker": MASK_VERSION,
        "visual_model": settings.visual_model,
        "llm_missing": not (settings.llm_base_url and settings.llm_model),
    }


def used(whole: Recipe, name: str, parsed: ParsedDocument, chunking: Chunking) -> Recipe:
    """The part of the wanted recipe that bore on a document."""
    declared = format_of(name)
    bore = {
        f"{declared.name} parser": True,
        "pdf_engine": declared.container == "pdf",
        "masker": whole["pii_mask"],
        "late_window_tokens": whole["chunk_strategy"] == "late",
        # Falling back for want of an LLM is settled until there is one.
        "llm_missing": whole["chunk_strategy"] == "contextual" and whole["llm_missing"],
        **dict.fromkeys(("ocr", "visual"), parsed.scan_pages),
        **dict.fromkeys(("visual_model", "max_scan_pages"), parsed.scan_pages and whole["visual"]),
    }
    recipe = {ingredient: whole[ingredient] for ingredient in (*ALWAYS, *filter(bore.get, bore))}
    # No wanted recipe holds this, so a fallback for a passing reason is stale at once.
    return recipe | {"fell_back": True} if chunking.provisional else recipe


def changes(document: DocumentRow, whole: Recipe) -> list[str]:
    """The ingredients in which a document differs from what is wanted."""
    return [ingredient for ingredient, value in (document.recipe or {}).items() if whole.get(ingredient) != value]
