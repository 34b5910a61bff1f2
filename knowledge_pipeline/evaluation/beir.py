"""Reads a labelled set in BEIR's layout: corpus.jsonl, queries.jsonl, the qrels and, if there are any, spans.jsonl."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, ValidationError

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.errors import ErrorCode, IngestError, NotFoundError
from knowledge_pipeline.evaluation.questions import Document, Question, QuestionSet, Span, check_size
from knowledge_pipeline.evaluation.spans import without_spaces
from knowledge_pipeline.parsing.characters import storable
from knowledge_pipeline.parsing.charsets import read_text
from knowledge_pipeline.settings import Limits

QRELS = ("qrels.tsv", "qrels/test.tsv", "qrels/test.jsonl", "qrels/dev.tsv", "qrels/train.tsv")  # tried in this order
PARAGRAPH_BREAK = re.compile(r"\n\s*\n")

Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Item(_Line):
    """A document or a query."""

    id: str = Field(validation_alias=AliasChoices("_id", "id"))
    title: Text = ""
    text: Text


class _Pair(_Line):
    query: str = Field(validation_alias=AliasChoices("query-id", "query_id"))
    document: str = Field(validation_alias=AliasChoices("corpus-id", "corpus_id"))


class _Judgement(_Pair):
    score: FiniteFloat = 1


class _Excerpt(_Pair):
    start: int
    end: int
    text: str | None = None


Line = TypeVar("Line", bound=_Line)


def read_beir(folder: Path, queries_folder: Path | None, limits: Limits) -> QuestionSet:
    """Read a labelled set. Only queries with a relevant document are kept, since BEIR lists all splits in one file."""
    labelled = queries_folder or folder
    corpus = _by_id(_find(folder, "corpus.jsonl"), limits)
    texts = _by_id(_find(labelled, "queries.jsonl"), limits)
    qrels = _find(labelled, *QRELS)
    gains: dict[str, dict[str, float]] = defaultdict(dict)
    for judgement in _lines(qrels, _Judgement, limits) if qrels.suffix == ".jsonl" else _judgements(qrels, limits):
        if judgement.score > 0:
            gains[judgement.query][judgement.document] = judgement.score

    asked = [query for query in gains if query in texts and storable(texts[query].text).strip()]
    relevant = {document for query in asked for document in gains[query]}
    if not relevant & corpus.keys():
        reason = f"pairs no query of queries.jsonl with a document of {folder / 'corpus.jsonl'}"
        raise IngestError(ErrorCode.CORRUPT, f"{qrels} {reason}; its columns are query-id, corpus-id and score")
    notes = []
    if unasked := len(gains) - len(asked):
        notes.append(f"{unasked} labelled queries have no text in queries.jsonl, and were left out")
    if absent := len(relevant - corpus.keys()):
        notes.append(f"{absent} relevant documents are not in corpus.jsonl, and count as missed")
    try:
        spans = _spans(labelled / "spans.jsonl", corpus, limits)
    except _SpanError as mismatch:
        spans = {}
        notes.append(str(mismatch))
    questions = [Question(query=texts[q].text, documents=gains[q], spans=tuple(spans.get(q, ()))) for q in asked]
    return QuestionSet(questions, notes=notes, corpus=list(map(_document, corpus.values())))


class _SpanError(Exception):
    """The spans were marked in another text, as when the queries come from a translation."""


def _spans(path: Path, corpus: Mapping[str, _Item], limits: Limits) -> dict[str, list[Span]]:
    spans = defaultdict(list)
    for excerpt in _lines(path, _Excerpt, limits) if path.is_file() else ():
        if item := corpus.get(excerpt.document):
            marked = item.text[excerpt.start : excerpt.end]
            if len(marked) != excerpt.end - excerpt.start or excerpt.text not in (None, marked):
                raise _SpanError(f"no span recall: in {path}, query {excerpt.query}'s span does not fit this corpus")
            start = len(without_spaces(storable(item.title + item.text[: excerpt.start])))
            if length := len(without_spaces(storable(marked))):
                spans[excerpt.query].append(Span(item.id, start, start + length))
    return spans


def _document(item: _Item) -> Document:
    title, paragraphs = storable(item.title).strip(), PARAGRAPH_BREAK.split(storable(item.text))
    blocks = [Block(BlockKind.HEADING, title, level=1)] if title else []
    blocks += [Block(BlockKind.PARAGRAPH, text) for text in map(str.strip, paragraphs) if text]
    return Document(item.id, ParsedDocument((Page(1, tuple(blocks)),)))


def _find(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    layout = "corpus.jsonl, queries.jsonl, and qrels.tsv or qrels/test.tsv"
    raise NotFoundError(f"there is no {folder / names[0]}; a BEIR folder holds {layout}")


def _by_id(path: Path, limits: Limits) -> dict[str, _Item]:
    items: dict[str, _Item] = {}
    for item in _lines(path, _Item, limits):
        if items.setdefault(item.id, item) != item:
            raise IngestError(ErrorCode.CORRUPT, f"{path} has two texts with the id {item.id}; give each its own")
    return items


def _lines(path: Path, shape: type[Line], limits: Limits) -> Iterator[Line]:
    for number, line in _numbered(path, limits):
        try:
            yield shape.model_validate_json(line)
        except ValidationError as error:
            fault = error.errors()[0]
            reason = ": ".join([*map(str, fault["loc"]), fault["msg"]])
            raise IngestError(ErrorCode.CORRUPT, f"{path}, line {number}: {reason}") from None


def _judgements(path: Path, limits: Limits) -> Iterator[_Judgement]:
    """Read rows of query, document and an optional score, with or without a header. TREC's have one more column."""
    for position, (number, line) in enumerate(_numbered(path, limits)):
        cells = next(csv.reader([line], delimiter="\t")) if "\t" in line else re.split(r"[,\s]+", line)
        cells = [cell.strip() for cell in (cells[:1] + cells[2:] if len(cells) == 4 else cells)]
        try:
            yield _Judgement.model_validate(dict(zip(("query-id", "corpus-id", "score"), cells, strict=False)))
        except ValidationError:
            if position:
                reason = "a row is a query's id, a document's id and a number"
                raise IngestError(ErrorCode.CORRUPT, f"{path}, line {number}: {reason}") from None


def _numbered(path: Path, limits: Limits) -> Iterator[tuple[int, str]]:
    check_size(str(path), path.stat().st_size, limits)
    lines = enumerate(read_text(path).split("\n"), 1)
    return ((number, line.strip()) for number, line in lines if line.strip())
