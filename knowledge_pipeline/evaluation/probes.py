"""Samples a library's passages and turns them into probes, which are queries in a passage's own words."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, zip_longest

from knowledge_pipeline.chunking.splitting import SENTENCE, spans
from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.evaluation.library import each_document
from knowledge_pipeline.evaluation.questions import Document, Question, QuestionSet, Span
from knowledge_pipeline.evaluation.spans import without_spaces
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.upkeep import questions

PROBES = 32  # a broken index loses most of them, so a few are enough
# A passage is whole sentences or a table's row, so that it favours no strategy's cuts.
MIN_BYTES = 60  # a dozen English words or twenty Chinese characters in UTF-8 are enough to ask about
MAX_CHARACTERS = 600
PROBE_CHARACTERS = 150
CLUE_CHARACTERS = 40  # a hit counts as finding the probe if it has this much of either end
PROBES_CAVEAT = (
    "probes tell a sound index from a broken one, but not a better from a worse; `kp questions add` keeps real ones"
)


@dataclass(frozen=True, slots=True)
class SourceText:
    text: str
    above: str
    span: Span
    blob_sha: str


def probes_of(store: Store, library: LibraryRow) -> QuestionSet:
    found = []
    for passage in sample_passages(store, library, PROBES):
        query = " ".join(passage.text.split())[: min(PROBE_CHARACTERS, store.settings.max_query_length)]
        letters = without_spaces(query)
        clues = letters[:CLUE_CHARACTERS], letters[-CLUE_CHARACTERS:]  # a cut may separate the two
        answer = "|".join(r"\s*".join(map(re.escape, clue)) for clue in clues)
        key, documents = _hash(passage), {passage.span.document: 1.0}
        found.append(Question(query=query, documents=documents, answer=answer, id=key, is_probe=True))
    return QuestionSet(found, "probes", [PROBES_CAVEAT])


def sample_passages(store: Store, library: LibraryRow, count: int) -> list[SourceText]:
    """Take passages from the documents in turn. A passage that recurs is skipped, since it has no one right place."""
    with store.transaction() as db:
        ids = questions.sampled_documents(db, library.id, count)
    seen: Counter[str] = Counter()
    by_document = []
    for document in each_document(store, library, ids):
        usable = [p for p in _passages(document) if len(p.text.encode()) >= MIN_BYTES]
        seen.update(passage.text for passage in usable)
        by_document.append(sorted((p for p in usable if len(p.text) <= MAX_CHARACTERS), key=_hash)[: 2 * count])
    return [each for each in chain(*zip_longest(*by_document)) if each and seen[each.text] == 1][:count]


def _hash(passage: SourceText) -> int:
    return int.from_bytes(hashlib.sha256(passage.text.encode()).digest()[:3])  # too short to confirm a guessed text


def _passages(document: Document) -> Iterator[SourceText]:
    position, heading = 0, ""
    for block in document.parsed.blocks():
        pieces = _pieces(block)
        heading = block.text if block.kind is BlockKind.HEADING else heading
        above = f"{heading}\n{pieces[0]}".strip() if block.table else heading
        edges = list(accumulate((len(without_spaces(piece)) for piece in pieces), initial=position))
        position = edges[-1]
        if block.kind in (BlockKind.PARAGRAPH, BlockKind.TABLE):
            for number in range(2 if block.table else 0, len(pieces)):  # not a table's header and rule
                span = Span(document.id, edges[number], edges[number + 1])
                yield SourceText(pieces[number].strip(), above[:MAX_CHARACTERS], span, document.blob_sha)


def _pieces(block: Block) -> list[str]:
    """Split a block into its rows, or into the shortest runs of sentences that are long enough."""
    if block.table:
        return block.content.split("\n")
    edges = [0]
    for _, end in spans(block.text, 0, len(block.text), SENTENCE):
        if len(block.text[edges[-1] : end].encode()) >= MIN_BYTES:
            edges.append(end)
    return [block.text[start:end] for start, end in zip(edges, [*edges[1:], None], strict=True)]
