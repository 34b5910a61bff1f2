"""Tables of contents: upload a file, find and type its sections, then confirm them. Or change them later."""

from dataclasses import asdict
from typing import Annotated, Any

import anyio
from fastapi import Body as Json
from fastapi import Depends, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, StringConstraints

from knowledge_pipeline.api import ingest, staged_uploads
from knowledge_pipeline.api.contents import contents_from_json, contents_to_json
from knowledge_pipeline.api.documents import contents_of
from knowledge_pipeline.api.staged_uploads import Llm
from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.api.types import CHUNK_TYPES, MAX_TYPE_LENGTH, Store, Unconfirmed
from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import Body, LibraryName, TheDocument, TheGrant, TheStore, guarded
from knowledge_pipeline.server.events import EVENTS, Tell, event_stream
from knowledge_pipeline.server.multipart import FileField, received
from knowledge_pipeline.server.responses import Accepted, accepted

uploading = guarded(auth.any_writer, "/knowledge/documents", "Contents", max_body_size=None)
previewing = guarded(auth.any_writer, "/knowledge/documents/preview/{file_id}", "Contents")
confirming_into = guarded(auth.writer, "/knowledge/libraries/{library_id}/documents", "Contents")
reading = guarded(auth.reader, "/api/v1/kb/{kb_id}/documents/{document_id}", "Contents")
writing = guarded(auth.writer, "/api/v1/kb/{kb_id}/documents/{document_id}", "Contents")
routers = (uploading, previewing, confirming_into, reading, writing)

FILE = FileField("file", takes_labels=False)
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TYPE_LENGTH)]
Mapping = list[dict[str, Any]] | dict[str, Any]
MAPPING = "A list of `{title, page_from, page_to, level, chunk_type}`, or an object as `kp toc --json` prints it"


class Detection(Body):
    toc_page_start: int | None = Field(None, ge=1, description="The physical page that a PDF's contents begin on")
    toc_page_end: int | None = Field(None, ge=1, description="Their last page; the first by default")


class Typing(Body):
    chunk_types: list[Name] = Field(list(CHUNK_TYPES), min_length=1, max_length=100, description="Types to choose from")


class Analysis(Typing):
    toc_text: str | None = Field(None, description="Corrected text for the LLM, in place of what was detected")
    llm_model_name: Name | None = Field(None, description="KP_LLM_MODEL by default; only the owner may name another")
    use_llm: bool = Field(True, description="Without one, bookmarks or the printed contents are read by rule")


class Classification(Typing):
    llm_model_name: Name = Field(description="KP_LLM_MODEL; only the owner may name another")
    max_classify_depth: int = Field(1, ge=1, description="Deeper rows inherit their type")
    sections: list[dict[str, Any]] | None = Field(None, description="Edited rows, in place of the file's own")


class Confirmation(Body):
    file_id: str
    toc_mapping: Mapping = Field([], description=MAPPING)
    page_offset: int | None = Field(None, description="Physical page less printed page; the mapping's, or else 0")
    default_chunk_type: str | None = Field(None, description="For chunks that no section gives a type")
    metadata: dict[str, str] | None = Field(None, description="Tags to search by")
    readers: list[str] | None = Field(None, description="The groups that may read it")

    @property
    def contents(self) -> Contents:
        mapping = {"sections": self.toc_mapping} if isinstance(self.toc_mapping, list) else self.toc_mapping
        beside = self.model_dump(include={"page_offset", "default_chunk_type"}, exclude_none=True)
        return contents_from_json(mapping | beside)


def _file(store: TheStore, grant: TheGrant, file_id: Annotated[str, Path()]) -> Unconfirmed:
    return staged_uploads.held(store, grant, file_id)


TheFile = Annotated[Unconfirmed, Depends(_file)]


@uploading.post("/upload-preview", openapi_extra=FILE.openapi)
async def upload_preview(request: Request, store: TheStore, grant: TheGrant) -> dict[str, Any]:
    """Hold a PDF or CHM file until it is confirmed, and give its `file_id`. It expires two hours after its last use."""
    async with received(request, FILE, store.settings) as (upload,):
        file = await run_in_threadpool(staged_uploads.hold, store, grant, upload)
    return {"file_id": file.id, "name": file.name, "size": file.size, "expires_at": file.expires_at}


@previewing.post("/detect-toc")
async def detect_toc(
    request: Request, store: TheStore, file: TheFile, chosen: Detection | None = None
) -> dict[str, Any]:
    """A PDF gives `toc_text`, its pages (null if none were found) and `page_offset`. A CHM file gives `sections`."""
    first, last = (chosen.toc_page_start, chosen.toc_page_end) if chosen else (None, None)
    if last and not first:
        raise UsageError("give `toc_page_start` as well as `toc_page_end`")
    pages = (first, last or first) if first and not staged_uploads.is_chm(file) else None
    found = await anyio.to_thread.run_sync(
        staged_uploads.detect, store, file, pages, limiter=request.app.state.analysing
    )
    keys = ("toc_text", "page_start", "page_end", "is_structural", "page_offset")
    sections = {"sections": contents_to_json(Contents(found.sections))["sections"]} if found.is_structural else {}
    return {key: getattr(found, key) for key in keys} | sections


@previewing.post("/analyze-toc", response_class=Response, responses=EVENTS)
async def analyze_toc(
    request: Request, store: TheStore, grant: TheGrant, file: TheFile, analysis: Analysis | None = None
) -> Response:
    """Find a PDF's sections with the LLM, or by rule if there is none. The `result` is a mapping to confirm."""
    asked = analysis or Analysis.model_validate({})
    if staged_uploads.is_chm(file):
        raise UsageError(f"{file.name} has a tree of its own; use detect-toc and classify-chm-sections")
    llm = _llm(store, grant, asked.llm_model_name) if asked.use_llm else None

    def work(tell: Tell) -> dict[str, Any]:
        tell({"phase": "asking_llm" if llm else "reading_file"})
        if llm is None:
            return contents_to_json(staged_uploads.read_unaided(store, file))
        contents, rejected = staged_uploads.analyze(store, file, llm, asked.chunk_types, asked.toc_text)
        return contents_to_json(contents) | {"rejected": [asdict(row) for row in rejected]}

    return event_stream(work, request.app.state.analysing, llm.abandoned.set if llm else None)


@previewing.post("/classify-chm-sections", response_class=Response, responses=EVENTS)
async def classify_chm_sections(
    request: Request, store: TheStore, grant: TheGrant, file: TheFile, asked: Classification
) -> Response:
    """Ask the LLM for the type of each row in a CHM file's tree. The `result` is a mapping to confirm."""
    if not staged_uploads.is_chm(file):
        raise UsageError(f"{file.name} is not a CHM file; use analyze-toc")
    llm = _llm(store, grant, asked.llm_model_name)
    if llm is None:
        raise UsageError("no LLM is set; start `kp up` with KP_LLM_BASE_URL and KP_LLM_MODEL, or type the rows by hand")

    def work(tell: Tell) -> dict[str, Any]:
        def on_batch(done: int, total: int) -> None:
            tell({"phase": "asking_llm", "done": done, "total": total})

        tell({"phase": "asking_llm"})
        edited = contents_from_json(asked.sections) if asked.sections else None
        return contents_to_json(
            staged_uploads.classify(store, file, llm, asked.chunk_types, asked.max_classify_depth, on_batch, edited)
        )

    return event_stream(work, request.app.state.analysing, llm.abandoned.set)


@previewing.delete("", status_code=204)
def discard_upload(store: TheStore, file: TheFile) -> None:
    """Discard an upload that will not be confirmed."""
    staged_uploads.discard(store, file)


@confirming_into.post("/ingest-confirmed", status_code=202)
def ingest_confirmed(store: TheStore, grant: TheGrant, library_id: LibraryName, confirmed: Confirmation) -> Accepted:
    """Ingest a held file under its mapping, which gives chunks their sections, types and printed pages."""
    file = staged_uploads.held(store, grant, confirmed.file_id)
    return accepted(
        staged_uploads.confirm(
            store, grant, library_id, file, confirmed.contents, confirmed.metadata, confirmed.readers
        )
    )


@reading.get("/contents")
def read_contents(store: TheStore, document: TheDocument) -> dict[str, Any]:
    """The confirmed mapping, masked if the library masks. It has no sections if there is none."""
    return contents_to_json(contents_of(store, document))


@writing.put("/contents", status_code=202)
def change_contents(
    store: TheStore, document: TheDocument, mapping: Annotated[Mapping, Json(description=MAPPING)]
) -> Accepted:
    """Replace the mapping. Nothing is parsed or encoded again."""
    return accepted(ingest.set_contents(store, document, contents_from_json(mapping)))


def _llm(store: Store, grant: Grant, model: str | None) -> Llm | None:
    if store.settings.llm_base_url and model not in (None, store.settings.llm_model):
        auth.check_owner(grant, f"name another model than KP_LLM_MODEL ({store.settings.llm_model or 'not set'})")
    return Llm.from_settings(store.settings, model)
