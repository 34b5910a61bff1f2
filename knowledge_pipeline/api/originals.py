"""Returns a document's original file, its preview and pictures of its pages. None of them is masked."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from knowledge_pipeline.api.pages import parsed_summary
from knowledge_pipeline.document import PageKind
from knowledge_pipeline.errors import ErrorCode, IngestError, NotFoundError
from knowledge_pipeline.ingest.stages.office_preview import preview_key
from knowledge_pipeline.parsing.render import render_page
from knowledge_pipeline.parsing.worker import worker_for
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store

LONG_SIDE = 1600
DRAWING_SECONDS = 60  # someone is waiting, and so are the pages that others asked for


def original(store: Store, document: DocumentRow) -> bytes:
    return store.blobs.read(document.blob_sha)


def preview_pdf(store: Store, document: DocumentRow) -> bytes:
    key = preview_key(parsed_summary(document).artefacts["pages"])
    with store.transaction() as db:
        pdf = artefacts.load_bytes(db, key)
    if pdf is None:
        raise NotFoundError(f"{document.name} has no preview, and so no pictures of its pages")
    return pdf


def page_image(store: Store, document: DocumentRow, page: int, long_side: int = LONG_SIDE) -> bytes:
    """Return a PNG of a physical page. A separate process draws it, since a damaged file may crash or hang it."""
    limits = store.settings.limits.within(DRAWING_SECONDS)
    with _drawable(store, document) as (path, name):
        try:
            picture = worker_for("drawing").call(
                document.name, limits, partial(render_page, path, name, page, long_side)
            )
        except IngestError as error:
            raise NotFoundError(error.message) if error.code is ErrorCode.PAGE_OUT_OF_RANGE else error from None
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=1)
    return png.getvalue()


@contextmanager
def as_file(data: bytes) -> Iterator[Path]:
    """Write `data` to a temporary file, for a reader that needs a path."""
    with tempfile.NamedTemporaryFile(prefix="kp-") as file:
        file.write(data)
        file.flush()
        yield Path(file.name)


@contextmanager
def _drawable(store: Store, document: DocumentRow) -> Iterator[tuple[Path, str]]:
    if parsed_summary(document).page_kind is PageKind.PAGE:
        with store.blobs.local_path(document.blob_sha) as path:
            yield path, document.name
    else:
        with as_file(preview_pdf(store, document)) as path:
            yield path, f"{document.name}.pdf"
