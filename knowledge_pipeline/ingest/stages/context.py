"""Derives what search knows beyond a chunk's own text: its document's identity, and its place in the document."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from knowledge_pipeline.analysis.subject import subject_of
from knowledge_pipeline.analysis.terms import label_terms, term_counts
from knowledge_pipeline.document import Chunk, ChunkRole, ParsedDocument
from knowledge_pipeline.quality import mask_page_label, mask_path, mask_text
from knowledge_pipeline.store.indexing.context import Context, Field, Placing

TITLE_CHARACTERS = 300
BOILERPLATE_REPEATS = 3  # twice can be chance


def context_of(
    name: str,
    tags: Mapping[str, str],
    parsed: ParsedDocument,
    chunks: Sequence[Chunk],
    *,
    page_offset: int = 0,
    is_masked: bool = False,
) -> Context:
    """Return the context of a document's chunks. Nothing in it is encoded, so a new name or tag costs no vector."""
    labels = {
        page.number - page_offset: mask_page_label(page.label) if is_masked else page.label for page in parsed.pages
    }
    repeats = Counter(chunk.content for chunk in chunks)
    headings = {title: term_counts(title or "").keys() for title in {chunk.section_title for chunk in chunks}}
    placings = [
        Placing(
            [labels.get(page) for page in range(chunk.page_from, chunk.page_to + 1)],
            is_minor=chunk.role is not ChunkRole.BODY or repeats[chunk.content] >= BOILERPLATE_REPEATS,
            heading=headings[chunk.section_title],
        )
        for chunk in chunks
    ]
    title = "\n".join((mask_text(text) if is_masked else text) for text in (parsed.title, parsed.subject))
    subject = subject_of(chunk.content for chunk in chunks)
    identity: dict[Field, Collection[int]] = {
        Field.LABEL: label_terms(mask_path(name) if is_masked else name, tags),
        Field.TITLE: term_counts(title[:TITLE_CHARACTERS]).keys(),
        Field.OPENING: subject.names,
        Field.YEAR: subject.year,
    }
    return Context(identity, placings)
