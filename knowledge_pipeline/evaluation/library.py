"""Reads a library's documents and questions, and matches the names in given questions to its documents."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.evaluation.questions import Document, Question, QuestionSet
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.upkeep import questions


def each_document(store: Store, library: LibraryRow, ids: Sequence[int] | None = None) -> Iterator[Document]:
    """Yield these documents or all, one at a time, masked if the library masks."""
    with store.snapshot() as db:
        for row in documents.current(db, library.id) if ids is None else documents.by_ids(db, ids):
            key = row.summary and row.summary.artefacts.get("pages")
            if parsed := key and artefacts.load(db, key, ParsedDocument):
                parsed = mask_document(parsed) if library.settings.pii_mask else replace(parsed, layouts={})
                yield Document(row.name, parsed, row.blob_sha)


def kept_questions(store: Store, library: LibraryRow) -> QuestionSet:
    with store.transaction() as db:
        rows = questions.listed(db, library.id)
    unflagged = [row for row in rows if not row.flag]
    usable = [Question(**row.body, documents=dict.fromkeys(row.documents, 1), id=row.id) for row in unflagged]
    flagged = len(rows) - len(usable)
    note = f"{flagged} questions are not counted, since their documents changed or left; `kp questions list` shows them"
    return QuestionSet(usable, notes=[note] * bool(flagged), flagged=flagged)


def questions_for_library(store: Store, library: LibraryRow, given: Sequence[Question]) -> QuestionSet:
    """Leave out the questions about documents that the library lacks, and note the labels that no search can meet."""
    with store.transaction() as db:
        pages = {row.name: row.summary.pages for row in documents.current(db, library.id) if row.summary}
    usable, notes = [], []
    for number, question in enumerate(with_names(given, pages), 1):
        absent = [name for name in question.documents if name not in pages]
        notes += [f"{name} is not searchable in this library, so its questions are not counted" for name in absent]
        if absent:
            continue
        usable.append(question.model_copy(update={"id": number}))
        if max(question.pages, default=0) > (last := max(map(pages.__getitem__, question.documents), default=0)):
            notes.append(f"question {number} names page {max(question.pages)}, but its document ends at page {last}")
    if not usable:
        remedy = "ingest them, or choose their library with -l"
        raise NotFoundError(f"the library {library.name} has none of the documents that the questions name; {remedy}")
    return QuestionSet(usable, notes=list(dict.fromkeys(notes)), flagged=len(given) - len(usable))


def with_names(given: Iterable[Question], names: Iterable[str]) -> Iterator[Question]:
    """Replace each document's name with the library's spelling of it.

    Case may differ, and either name may have folders that the other lacks. Semicolons separate several names.
    """
    by_file = defaultdict(list)
    for name in names:
        by_file[_parts(name)[0]].append(name)

    def resolve(name: str) -> list[str]:
        parts = _parts(name)
        alike = [each for each in by_file[parts[0]] if all(a == b for a, b in zip(parts, _parts(each), strict=False))]
        if len(alike) > 1 and name not in alike:
            raise UsageError(f"the questions' {name} could be {alike[0]} or {alike[1]}; give its full name")
        several = [each.strip() for each in re.split("[;；\n]", name) if each.strip()]
        if len(several) > 1 and name not in alike:
            return [found for each in several for found in resolve(each)]
        return alike if len(alike) == 1 else [name]

    for question in given:
        named = {found: gain for name, gain in question.documents.items() for found in resolve(name)}
        yield question.model_copy(update={"documents": named})


def _parts(name: str) -> tuple[str, ...]:
    """Return the file's name, and then its folders from the inside out."""
    return PurePosixPath(name.replace("\\", "/").casefold()).parts[::-1] or ("",)
