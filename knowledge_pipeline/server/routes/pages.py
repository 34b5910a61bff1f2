"""The routes for a page of a document: its chunks and its picture."""

from functools import partial
from typing import Annotated
from uuid import UUID

import anyio
from fastapi import Path, Query, Request, Response

from knowledge_pipeline.api import originals, pages
from knowledge_pipeline.api.pages import PageView
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import TheDocument, TheStore, guarded
from knowledge_pipeline.server.responses import download

reading = guarded(auth.reader, "/api/v1/kb/{kb_id}/documents/{document_id}", "Pages")
routers = (reading,)

PageNumber = Annotated[int, Path(description="A physical page, from 1")]


@reading.get("/pages/{page}")
def read_page(
    store: TheStore,
    document: TheDocument,
    page: PageNumber,
    offset: Annotated[int, Query(ge=0, description="The first of the page's chunks to give")] = 0,
    preview: Annotated[bool, Query(description="Count the pages of an Office file's preview, as boxes do")] = False,
) -> PageView:
    """Return a page, slide, sheet or topic with its chunks, 100 at a time."""
    return pages.view_page(store, document, page, offset=offset, use_preview=preview)


@reading.get("/chunks/{chunk_id}")
def read_page_of_chunk(store: TheStore, document: TheDocument, chunk_id: UUID, page: int | None = None) -> PageView:
    """Return the page on which a chunk begins, or the given `page`. An Office file's is a page of its preview."""
    return pages.view_page(store, document, page, chunk_id=chunk_id, use_preview=True)


@reading.get("/pages/{page}/image", response_class=Response, responses={200: {"content": {"image/png": {}}}})
async def draw_page(
    request: Request,
    store: TheStore,
    document: TheDocument,
    page: PageNumber,
    size: Annotated[int, Query(ge=100, le=3_200, description="Pixels on the longer side")] = originals.LONG_SIDE,
) -> Response:
    """Draw the page that a box names, of a PDF, an image or an Office preview. A box times its size gives pixels."""
    draw = partial(originals.page_image, store, document, page, size)
    return Response(await anyio.to_thread.run_sync(draw, limiter=request.app.state.drawing), media_type="image/png")


@reading.get("/preview", response_class=Response)
def download_preview(store: TheStore, document: TheDocument) -> Response:
    """Download the PDF that LibreOffice made of an Office file."""
    return download(f"{document.name}.pdf", originals.preview_pdf(store, document))
