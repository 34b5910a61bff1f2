"""Reads questions as people write them: in a file of JSON, JSON lines or CSV, or as records."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from knowledge_pipeline.errors import ErrorCode, IngestError, NotFoundError
from knowledge_pipeline.evaluation.questions import Question, check_size
from knowledge_pipeline.parsing.characters import letters_of, normalize_text, storable
from knowledge_pipeline.parsing.charsets import read_text
from knowledge_pipeline.parsing.text.delimited import read_records
from knowledge_pipeline.settings import Limits

IN_A_FOLDER = ("questions.jsonl", "questions.json", "questions.csv")
# The names that a key or a column may have, as `letters_of` spells them.
KEYS = {
    "query": ("query", "question", "问题"),
    "documents": ("document", "documents", "documentname", "file", "filename", "文档", "文件"),
    "pages": ("pages", "page", "页码"),
    "answer": ("answer", "答案"),
    "scope": ("scope",),
    "kinds": ("kinds", "kind"),
}
FIELDS = {name: field for field, names in KEYS.items() for name in names}
FORM = "a question has a query, the documents that answer it if any do, and perhaps pages or an answer"


def question_file(path: Path) -> Path | None:
    """Return the file of questions that `path` is or holds. Return None for any other folder, such as a BEIR set."""
    if not path.is_dir():
        if not path.exists():
            raise NotFoundError(f"there is no {path}; give a file of questions or a BEIR folder")
        return path
    found = (path / name for name in IN_A_FOLDER if (path / name).is_file())
    return None if (path / "corpus.jsonl").exists() else next(found, None)


def read_questions(path: Path, limits: Limits) -> list[Question]:
    if path.suffix.lower() in (".xlsx", ".xls"):
        raise IngestError(ErrorCode.UNSUPPORTED, f"{path} is a workbook; save its questions as CSV")
    check_size(str(path), path.stat().st_size, limits)
    text = read_text(path)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(("{", "["))
    records = _json_records(text, path) if is_json else _csv_records(text, path, limits)
    questions = [question_of(record, f"{path}, {place}", limits) for place, record in records]
    if not questions:
        raise IngestError(ErrorCode.EMPTY, f"{path} holds no questions; {FORM}")
    return questions


def _json_records(text: str, path: Path) -> Iterator[tuple[str, object]]:
    """Yield the questions of each JSON value in turn. A value is a question, a list, or an object with `questions`."""
    decoder, blank = json.JSONDecoder(strict=False), re.compile(r"[\s,]*")
    position, line = 0, 1
    while (skipped := blank.match(text, position)) and (start := skipped.end()) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            reason = f"this is not JSON ({error.msg})"
            raise IngestError(ErrorCode.CORRUPT, f"{path}, line {error.lineno}: {reason}") from None
        except (RecursionError, ValueError):
            raise IngestError(ErrorCode.CORRUPT, f"{path}, line {line}: this is no question; {FORM}") from None
        listed = value.get("questions") if isinstance(value, dict) else value
        if isinstance(listed, list):
            yield from ((f"question {number}", record) for number, record in enumerate(listed, 1))
        else:
            yield f"line {line}", value
        line += text.count("\n", start, position)


def _csv_records(text: str, path: Path, limits: Limits) -> Iterator[tuple[str, object]]:
    """Yield the rows under the header. Titles above it, empty rows and repeats of it are skipped."""
    header: Sequence[str] = ()
    for number, cells in enumerate(read_records(text, limits), 1):
        if {"query", "documents"} <= {FIELDS.get(letters_of(cell)) for cell in cells}:
            header = cells
        elif header and any(cells[len(header) :]):
            reason = "it has more cells than the header; put quotes around a value that holds the separator"
            raise IngestError(ErrorCode.CORRUPT, f"{path}, row {number}: {reason}")
        elif header and any(cells):
            yield f"row {number}", dict(zip(header, cells, strict=False))
    if not header:
        raise IngestError(ErrorCode.CORRUPT, f"{path} has no header with the columns query and document; {FORM}")


def unknown_keys(record: object) -> list[str]:
    """Return the keys that are no field of a question. A file may have such columns, but a request may not."""
    return [str(key) for key in record if letters_of(key) not in FIELDS] if isinstance(record, Mapping) else []


def question_of(record: object, place: str, limits: Limits) -> Question:
    given = record.items() if isinstance(record, Mapping) else ()
    values = {FIELDS.get(letters_of(key)): _cleaned(value) for key, value in given}
    if "query" in values and "documents" not in values and None in values:  # perhaps that key is misspelt
        raise IngestError(ErrorCode.CORRUPT, f"{place}: it has no key `document`; {FORM}")
    try:
        question = Question.model_validate({key: value for key, value in values.items() if key and value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        reason = ": ".join([*map(str, fault["loc"][:1]), fault["msg"].removeprefix("Value error, ")])
        raise IngestError(ErrorCode.CORRUPT, f"{place}: {reason}; {FORM}") from None
    if len(question.query) > limits.max_query_length:
        reason = f"the query is over {limits.max_query_length} characters; raise KP_MAX_QUERY_LENGTH"
        raise IngestError(ErrorCode.LIMIT_EXCEEDED, f"{place}: {reason}")
    return question


def _cleaned(value: object) -> object:
    if isinstance(value, list):
        return [_cleaned(each) if isinstance(each, str) else each for each in value if each != ""]
    return (storable(normalize_text(value)).strip() or None) if isinstance(value, str) else value
