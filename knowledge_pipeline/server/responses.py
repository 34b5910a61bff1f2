"""Formats results and errors for HTTP. Every error is `{"error": {code, message, retryable}}`."""

import json
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from knowledge_pipeline.api.defaults import NOTE_HEADER
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.errors import ErrorCode, Fault, IngestError, wrong_value

UNPROCESSABLE = 422  # the status of every code that is not below: the request or its file is at fault
STATUS_OF = {
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.NAME_TAKEN: 409,
    ErrorCode.NOT_EMPTY: 409,
    ErrorCode.BLOB_MISSING: 410,
    ErrorCode.TOO_LARGE: 413,
    ErrorCode.UNSUPPORTED: 415,
    ErrorCode.TYPE_MISMATCH: 415,
    ErrorCode.EMBEDDING_FAILED: 502,
    ErrorCode.LLM_FAILED: 502,
    ErrorCode.MISSING_DEPENDENCY: 503,
    ErrorCode.MODEL_UNAVAILABLE: 503,
    ErrorCode.STORAGE_UNAVAILABLE: 503,
}
CODE_OF = {
    401: "unauthorized",
    403: "forbidden",
    404: ErrorCode.NOT_FOUND,
    413: ErrorCode.TOO_LARGE,
    429: ErrorCode.LIMIT_EXCEEDED,
}
ATTACHMENT = "attachment; filename*=UTF-8''"
MOST_FAULTS_NAMED = 5
UNEXPECTED = Fault(ErrorCode.INTERNAL, "an unexpected error occurred; see the server's log", retryable=True)


@dataclass(frozen=True, slots=True)
class Refusal:
    error: Fault


@dataclass(frozen=True, slots=True)
class Accepted:
    """Documents that are stored. Poll each until its status is `ready`, `partial` or `failed`."""

    document_ids: list[int | None]
    documents: Sequence[IngestResult]


class ProtocolError(Exception):
    """An error in the format of another protocol, such as MCP."""

    response: Response


class McpError(ProtocolError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        error = {"code": -32000, "message": message}  # the first code that JSON-RPC leaves to servers
        self.response = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)


class DifyError(ProtocolError):
    """A refusal in the form that Dify's documentation gives."""

    def __init__(self, status: int, code: int, message: str) -> None:
        self.response = JSONResponse({"error_code": code, "error_msg": message}, status)


REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Refusal, "description": "Refused"}}


def accepted(results: Sequence[IngestResult]) -> Accepted:
    return Accepted([result.document_id for result in results], results)


def records(listed: Sequence[object], headers: Mapping[str, str]) -> Response:
    """Return an array of the same objects that the command line prints."""
    return JSONResponse([as_json(record) for record in listed], headers=headers)


def download(name: str, data: bytes) -> Response:
    """Return a file as plain bytes, so that no browser runs an uploaded page on our origin."""
    disposition = ATTACHMENT + quote(PurePosixPath(name).name, safe="")
    return Response(data, media_type="application/octet-stream", headers={"Content-Disposition": disposition})


def rewritten(reply: Response, rewrite: Callable[[Any], Any]) -> Response:
    """Pass a reply's JSON through `rewrite`, or the name of its download as `{"name": ...}`."""
    if disposition := reply.headers.get("Content-Disposition"):
        name = rewrite({"name": unquote(disposition.removeprefix(ATTACHMENT))})["name"]
        reply.headers["Content-Disposition"] = ATTACHMENT + quote(name, safe="")
    elif reply.headers.get("Content-Type") == JSONResponse.media_type and reply.body:
        given = json.loads(bytes(reply.body))
        if (changed := rewrite(given)) is not given:
            reply.body = JSONResponse(changed).body
            reply.headers["Content-Length"] = str(len(reply.body))
    return reply


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(IngestError)
    async def explained(request: Request, error: IngestError) -> Response:
        return _refusal(STATUS_OF.get(error.code, UNPROCESSABLE), error.fault)

    @app.exception_handler(ProtocolError)
    async def in_its_form(request: Request, error: ProtocolError) -> Response:
        return error.response

    @app.exception_handler(HTTPException)
    async def of_protocol(request: Request, error: HTTPException) -> Response:
        fault = Fault(
            CODE_OF.get(error.status_code, ErrorCode.INVALID), error.detail, retryable=error.status_code == 429
        )
        return _refusal(error.status_code, fault, error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        # A location begins with `body`, `query` or `path`. That is dropped unless nothing follows it.
        faults = (
            wrong_value(each | {"loc": each["loc"][1:] or each["loc"]}) for each in error.errors()[:MOST_FAULTS_NAMED]
        )
        return _refusal(UNPROCESSABLE, Fault(ErrorCode.INVALID, "; ".join(dict.fromkeys(faults))))

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, error: ClientDisconnect) -> Response:
        return _refusal(400, Fault(ErrorCode.INVALID, "the request was cut short"))

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return _refusal(500, UNEXPECTED)  # Starlette raises it again afterwards, for the log


def _refusal(status: int, fault: Fault, headers: Mapping[str, str] | None = None) -> Response:
    shown = Fault(fault.code, fault.message.encode(errors="replace").decode(), fault.retryable)
    return JSONResponse(as_json(Refusal(shown)), status, headers)


def note_header(note: str | None) -> dict[str, str]:
    """A header is ASCII, and a note may name a library or a tag."""
    return {NOTE_HEADER: quote(note, safe=" " + string.punctuation.replace("%", ""))} if note else {}
