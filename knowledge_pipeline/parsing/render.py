"""Pictures of pages as they are shown, for the visual model and the inspector."""

from pathlib import Path

from PIL import Image

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.formats import format_of


def render_page(path: Path, name: str, page: int, long_side: int = 1600) -> Image.Image:
    """Page `page`, from 1, of a PDF or an image, in RGB. `name` gives the format."""
    if format_of(name).container == "pdf":
        import pymupdf

        from knowledge_pipeline.parsing.pdf.file import open_pdf

        with open_pdf(path) as pdf:
            _check_page(name, page, pdf.page_count)
            zoom = long_side / max(pdf[page - 1].rect[2:])
            pixels = pdf[page - 1].get_pixmap(matrix=pymupdf.Matrix(zoom, zoom))
            return Image.frombytes("RGB", (pixels.width, pixels.height), pixels.samples)
    with Image.open(path) as image:
        _check_page(name, page, getattr(image, "n_frames", 1))
        image.seek(page - 1)
        shown = image.convert("RGB")
        shown.thumbnail((long_side, long_side))
        return shown


def _check_page(name: str, page: int, count: int) -> None:
    if not 1 <= page <= count:
        raise IngestError(ErrorCode.PAGE_OUT_OF_RANGE, f"{name} has no page {page}; its pages are 1 to {count}")
