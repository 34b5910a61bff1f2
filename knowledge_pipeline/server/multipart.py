"""Reads the files of a multipart request, and stops at the first one that is too large."""

import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import IO, Any
from urllib.parse import unquote

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from knowledge_pipeline.api.types import Upload
from knowledge_pipeline.api.uploads import check_uploads, upload_name
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.settings import MB, Limits

MOST_FIELDS = 100
FORM_ESCAPES = re.compile("%22|%0D|%0A")  # how browsers write a quote or a line break in a file's name
TAGS, GROUPS = TypeAdapter(dict[str, str]), TypeAdapter(list[str])


@dataclass(frozen=True, slots=True)
class FileField:
    """Describes the form field that holds the files, and the other fields that the form may have."""

    name: str
    most: int = 1
    takes_labels: bool = True

    @property
    def fields(self) -> dict[str, Any]:
        """Return the JSON schema of each field."""
        file = {"type": "string", "format": "binary"}
        fields = {
            self.name: {"type": "array", "items": file, "minItems": 1, "maxItems": self.most}
            if self.most > 1
            else file,
            "prefix": {"type": "string", "description": "A folder to put before every name"},
        }
        if self.takes_labels:
            fields["metadata"] = {"type": "string", "description": "Tags to search by, as a JSON object of strings"}
            fields["readers"] = {"type": "string", "description": "The groups that may read them, as `a,b` or in JSON"}
        return fields

    @property
    def openapi(self) -> dict[str, Any]:
        schema = {"type": "object", "properties": self.fields, "required": [self.name], "additionalProperties": False}
        return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}

    def misused(self, fault: str) -> UsageError:
        count = f"1 to {self.most} files" if self.most > 1 else "one file"
        return UsageError(f"send {count} as multipart/form-data, in the field `{self.name}` ({fault})")


class _CountingParser(MultiPartParser):
    """Adds two checks to Starlette's parser: a limit on each file's size, and that the form is complete."""

    def __init__(self, request: Request, most_files: int, most_bytes: int) -> None:
        super().__init__(request.headers, self._until_too_large(request), max_files=most_files, max_fields=MOST_FIELDS)
        self.files: list[tuple[str, UploadFile]] = []
        self.is_whole = False
        self._most_bytes = most_bytes

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        if self._current_part.file:
            self.files.append((self._current_part.field_name, self._current_part.file))

    def on_end(self) -> None:
        self.is_whole = True

    async def _until_too_large(self, request: Request) -> AsyncGenerator[bytes, None]:
        async for piece in request.stream():
            yield piece
            if any((file.size or 0) > self._most_bytes for _, file in self.files):
                return


@asynccontextmanager
async def received(
    request: Request, field: FileField, limits: Limits, groups: tuple[str, ...] | None = None
) -> AsyncIterator[list[Upload]]:
    """Yield the request's files, which are spooled to disk until the block ends. `groups` are the sender's."""
    if not request.headers.get("Content-Type", "").lower().startswith("multipart/form-data"):
        raise field.misused("this request is of another type")
    parser = _CountingParser(request, field.most, limits.max_file_mb * MB)
    try:
        form = await parser.parse()
        if not parser.files or any(name != field.name for name, _ in parser.files):
            raise field.misused("a file is in another field" if parser.files else "there is none")
        for name in form:
            if name not in field.fields:  # ignoring a misspelt `readers` would open the file to all
                raise UsageError(f"there is no form field {name[:40]!r} here; choose from {', '.join(field.fields)}")
            if name not in (field.name, "readers") and len(form.getlist(name)) > 1:
                raise UsageError(f"the form field {name!r} is given several times; give it once")
        metadata, readers = _metadata(str(form.get("metadata", ""))), _readers(form.getlist("readers"))
        named = (_upload(file, str(form.get("prefix", ""))) for _, file in parser.files)
        uploads = [replace(each, metadata=metadata, readers=readers, groups=groups) for each in named]
        if not parser.is_whole:
            if any(upload.size > limits.max_file_mb * MB for upload in uploads):
                await run_in_threadpool(check_uploads, uploads, limits)  # an earlier fault is named before the size
            raise field.misused("the form is incomplete")
        yield uploads
    except MultiPartException as error:
        raise field.misused(error.message) from None
    finally:
        for _, file in parser.files:
            file.file.close()


def _upload(file: UploadFile, prefix: str) -> Upload:
    def reopen() -> IO[bytes]:
        file.file.seek(0)
        copy = os.fdopen(os.dup(file.file.fileno()), "rb")  # its reader closes it
        copy.seek(0)
        return copy

    filename = FORM_ESCAPES.sub(lambda found: unquote(found[0]), file.filename or "")
    is_named = "/" not in upload_name("", filename)  # a browser sends a folder as files with paths
    return Upload(upload_name(prefix, filename), file.size or 0, reopen, is_named=is_named)


def _metadata(text: str) -> dict[str, str] | None:
    try:
        return TAGS.validate_json(text) if text else None
    except ValidationError:
        raise UsageError('`metadata` must be a JSON object of strings, such as {"team": "hr"}') from None


def _readers(values: Sequence[object]) -> list[str] | None:
    """The field may repeat. Without it a document keeps its readers, and `[]` opens it."""
    texts = [str(value).strip() for value in values]
    try:
        names = [name for text in texts for name in (GROUPS.validate_json(text) if text.startswith("[") else [text])]
    except ValidationError:
        raise UsageError('`readers` must list groups, as hr,legal or as ["hr", "legal"]') from None
    return names if texts else None
