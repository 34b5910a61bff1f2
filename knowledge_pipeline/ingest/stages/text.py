"""The assets from a stored original to searchable text: a function each, named as the asset is."""

from knowledge_pipeline.chunking import CHUNKING_VERSION
from knowledge_pipeline.embedding.dense import profile_key
from knowledge_pipeline.embedding.sparse import TOKENIZER_VERSION
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.queue.attempts import Kind, Stage
from knowledge_pipeline.ingest.stages.derivation import QUALITY_VERSION, Derivation
from knowledge_pipeline.ingest.versions import recipe
from knowledge_pipeline.ingest.versions.publish import publish_text
from knowledge_pipeline.parsing.formats import FORMATS
from knowledge_pipeline.store.artefacts import key_of
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.tasks import Report


def blob(work: Derivation) -> Report:
    """The original file, stored under its sha256 and never changed."""
    document = work.document
    if not work.store.blobs.exists(document.blob_sha):
        raise IngestError(ErrorCode.BLOB_MISSING, f"the stored original of {document.name} is missing; ingest it again")
    return Report(document.blob_sha, {"version": document.version, "bytes": document.size})


def pages(work: Derivation) -> Report:
    """Pages of headings, paragraphs, tables and code, with their boxes."""
    parsed = work.parsed
    blocks = sum(len(page.blocks) for page in parsed.pages)
    facts = {
        "pages": len(parsed.pages),
        "page_kind": parsed.page_kind.value,
        "blocks": blocks,
        "parsed": work.was_parsed,
    }
    return Report(work.pages_key, facts | {"notes": [str(note) for note in parsed.notes]})


def scan_pages(work: Derivation) -> Report:
    """The pages that show something but have no usable text layer."""
    parsed = work.parsed
    facts = {"scan_pages": len(parsed.scan_pages), "is_scanned": parsed.is_scanned}
    return Report(key_of("scan_pages", work.document.blob_sha, parsed.scan_pages), facts)


def chunks(work: Derivation) -> Report:
    """Citable pieces, cut by the library's strategy after any masking of personal data."""
    facts = {
        "chunks": len(work.chunks),
        "tables": sum(chunk.table is not None for chunk in work.chunks),
        "strategy": work.chunking.strategy,
        "notes": [str(note) for note in work.chunking.notes],
    }
    return Report(key_of("chunks", work.chunks_key, work.document.contents), facts)


def quality_report(work: Derivation) -> Report:
    """Findings on the parse and the chunks, and counts of personal data. Only emptiness stops a document."""
    if not work.chunks and not work.parsed.scan_pages:
        raise IngestError(ErrorCode.PARSED_EMPTY, f"{work.document.name} is empty: it gave no chunk")
    quality = work.quality
    findings = [[finding.check, finding.severity, finding.message] for finding in quality.findings]
    return Report(work.quality_key, {"characters": quality.characters, "findings": findings, "pii": dict(quality.pii)})


def dense_embeddings(work: Derivation) -> Report:
    """A vector per chunk, encoded only if that exact text has none under the library's profile."""
    profile, dense = work.settings.embedding_profile, work.dense
    facts = {"model": profile.model, "encoded": dense.computed, "reused": len(dense.keys) - dense.computed}
    return Report(key_of("dense", work.chunks_key, profile_key(profile)), facts)


def sparse_embeddings(work: Derivation) -> Report:
    """Term counts per chunk, for BM25."""
    return Report(work.terms_key, {"terms": sum(map(len, work.terms))})


def index(work: Derivation) -> Report:
    """The document's chunks and search rows, published in one transaction that also retires its earlier version."""
    is_searchable = publish_text(work)
    facts = {"pages": len(work.parsed.pages), "chunks": len(work.chunks), "searchable": is_searchable}
    facts |= {"encoded": work.dense.computed, "reused": len(work.chunks) - work.dense.computed}
    return Report(key_of("index", work.keys, work.document.contents, recipe.generation_key(work.settings)), facts)


def _is_fresh(store: Store, db: Db, document: DocumentRow, library: LibraryRow) -> bool:
    return not recipe.changes(document, recipe.wanted(db, library, store.settings))


TEXT = Kind(
    "text",
    Derivation,
    (
        Stage(blob),
        Stage(pages, ("blob",), ".".join(str(row.version) for row in FORMATS)),
        Stage(scan_pages, ("pages",)),
        Stage(chunks, ("pages",), CHUNKING_VERSION),
        Stage(quality_report, ("chunks",), QUALITY_VERSION),
        Stage(dense_embeddings, ("quality_report",)),
        Stage(sparse_embeddings, ("quality_report",), str(TOKENIZER_VERSION)),
        Stage(index, ("dense_embeddings", "sparse_embeddings")),
    ),
    _is_fresh,
)
