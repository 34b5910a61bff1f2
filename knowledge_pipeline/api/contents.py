"""Reads a file's own table of contents, with no database or LLM."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from knowledge_pipeline.contents import contents_from_json, contents_to_json, read_contents
from knowledge_pipeline.contents.llm_requests import MAX_WAIT_SECONDS
from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.names import printable
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import validate
from knowledge_pipeline.parsing.charsets import read_text
from knowledge_pipeline.parsing.worker import worker_for
from knowledge_pipeline.settings import Limits, load_settings

__all__ = ["contents_from_json", "contents_of_file", "contents_to_json", "load_contents", "page_range", "read_isolated"]
PAGE_RANGE = re.compile(r"\s*(\d{1,6})\s*(?:[-–~,:]\s*(\d{1,6})\s*)?")
Found = TypeVar("Found")


def contents_of_file(file: Path, use_bookmarks: bool = True, pages: tuple[int, int] | None = None) -> Contents:
    upload, limits = Upload.of_path(printable(file.name), file), load_settings().limits
    validate(upload, limits)
    return read_isolated(read_contents, file.absolute(), upload.name, limits, use_bookmarks=use_bookmarks, chosen=pages)


def load_contents(file: Path) -> Contents:
    """Read a mapping as `kp toc --json` prints it."""
    try:
        return contents_from_json(json.loads(read_text(file)))
    except ValueError as error:
        raise UsageError(f"{file} is not JSON: {error}") from None


def page_range(text: str) -> tuple[int, int]:
    if found := PAGE_RANGE.fullmatch(text):
        return int(found[1]), int(found[2] or found[1])
    raise UsageError(f"{text!r} is no range of pages; write it as 3-5")


def read_isolated(reader: Callable[..., Found], path: Path, name: str, limits: Limits, **options: Any) -> Found:
    """Run a reader of `contents` in a process of its own, which a damaged file may crash or hang."""
    limits = limits.within(MAX_WAIT_SECONDS)
    return worker_for("contents").call(name, limits, partial(reader, path, name, limits=limits, **options))
