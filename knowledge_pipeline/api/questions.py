"""The questions that a library keeps. A caller sees one only if it may read all of that question's documents."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.errors import IngestError, NotFoundError, UsageError
from knowledge_pipeline.evaluation.library import with_names
from knowledge_pipeline.evaluation.question_file import FORM, question_file, question_of, read_questions, unknown_keys
from knowledge_pipeline.evaluation.questions import Question
from knowledge_pipeline.quality import mask_text
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.catalog.readers import readable
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.upkeep import questions
from knowledge_pipeline.store.upkeep.questions import QuestionRow

STORED = {"query", "pages", "answer", "scope", "kinds"}
ESCAPE = re.compile(r"\\(?=[^\w\\])")


@dataclass(frozen=True, slots=True, kw_only=True)
class QuestionInfo:
    """`flag` is `changed` or `gone` if one of its documents is. It is then not scored until it is added again."""

    id: int
    query: str
    documents: tuple[str, ...]
    pages: tuple[int, ...]
    answer: str | None
    scope: str
    kinds: tuple[str, ...]
    flag: str | None


def list_questions(store: Store, library: str, grant: Grant = OPERATOR) -> list[QuestionInfo]:
    with store.snapshot() as db:
        return list(map(_info, questions.listed(db, libraries.get(db, library).id, grant.groups_in(library))))


def add_file(store: Store, library: str, path: Path) -> list[QuestionInfo]:
    if (file := question_file(path)) is None:
        raise UsageError(f"{path} is a folder; give a file of questions")
    return add_questions(store, library, read_questions(file, store.settings))


def questions_in(store: Store, records: Sequence[object]) -> list[Question]:
    if unknown := [key for record in records for key in unknown_keys(record)]:
        raise UsageError(f"the key {unknown[0]} is unknown; {FORM}")
    try:
        return [question_of(each, f"question {number}", store.settings) for number, each in enumerate(records, 1)]
    except IngestError as error:
        raise UsageError(error.message) from None


def add_questions(store: Store, library: str, given: Sequence[Question], grant: Grant = OPERATOR) -> list[QuestionInfo]:
    """Add all of the questions or none. One with the query and the documents of a kept one replaces it."""
    with store.transaction() as db:
        found, groups = libraries.get(db, library, lock="share"), grant.groups_in(library)
        current = documents.current(db, found.id)
        shown = readable(db, [row.id for row in current], groups)
        rows = {row.name if grant.sees_unmasked_names else row.shown_name: row for row in current if row.id in shown}
        added = set()
        for number, question in enumerate(with_names(given, rows), 1):
            for name in question.documents.keys() - rows.keys():
                remedy = "ingest it first, or choose the library that holds it"
                raise NotFoundError(f"question {number} names {name}, which is not searchable in {library}; {remedy}")
            named = [rows[name] for name in question.documents]
            last = max((row.summary.pages for row in named if row.summary), default=0)
            if (page := max(question.pages, default=0)) > last:
                raise UsageError(f"question {number} names page {page}, but its document ends at page {last}")
            added.add(questions.save(db, found.id, stored_form(question, found), named))
        return [_info(row) for row in questions.listed(db, found.id, groups) if row.id in added]


def remove_questions(store: Store, library: str, ids: Sequence[int], grant: Grant = OPERATOR) -> list[QuestionInfo]:
    known = {each.id: each for each in list_questions(store, library, grant)}
    for missing in set(ids) - known.keys():
        raise NotFoundError(f"{library} has no question {missing}; `kp questions list` shows their ids")
    with store.transaction() as db:
        questions.remove(db, ids)
    return [known[each] for each in dict.fromkeys(ids)]


def stored_form(question: Question, library: LibraryRow | None) -> dict[str, Any]:
    return _masked(question.model_dump(mode="json", include=STORED), bool(library and library.settings.pii_mask))


def mask_questions(db: Db, library_id: int) -> None:
    for row in questions.listed(db, library_id):
        if _masked(row.body, True) != row.body:
            questions.rewrite(db, row.id, _masked(row.body, True))


def _masked(body: dict[str, Any], is_masking: bool) -> dict[str, Any]:
    return body | {key: _masked_text(body[key]) for key in ("query", "answer") if is_masking and body[key]}


def _masked_text(text: str) -> str:
    """Remove a pattern's backslashes if they hide an address or a number from the masker."""
    plain = ESCAPE.sub("", text)
    return mask_text(plain if mask_text(plain) != plain else text)


def _info(row: QuestionRow) -> QuestionInfo:
    lists: dict[str, Any] = {key: tuple(row.body[key]) for key in ("pages", "kinds")}
    return QuestionInfo(**row.body | lists, id=row.id, documents=tuple(row.documents), flag=row.flag)
