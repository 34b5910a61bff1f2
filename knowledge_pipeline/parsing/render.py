"""Draws pages as they are shown, for the visual model and the inspector."""

import threading
from pathlib import Path

from PIL import Image

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.errors import check_page
from knowledge_pipeline.parsing.formats import format_of
from knowledge_pipeline.parsing.image import open_image, page_frames, shown
from knowledge_pipeline.parsing.request import ParseRequest

_MUPDF = threading.Lock()  # PyMuPDF is not safe in threads, and a server renders in several


def render_page(path: Path, name: str, page: int, long_side: int = 1600) -> Image.Image:
    """Draw a page of a PDF, a frame of an image or the pictures of a slide, in RGB. `name` gives the format."""
    renderer = {"PDF": _pdf_page, "Image": _frame, "PowerPoint": _slide}.get(format_of(name).name)
    if renderer is None:
        raise IngestError(ErrorCode.UNSUPPORTED, f"{name} has no page pictures; only PDF files, images and slides do")
    try:
        return renderer(path, page, long_side)
    except IngestError as error:
        raise error.about(name) from error
    except Exception as error:
        cause = f"page {page} of {name} cannot be drawn ({type(error).__name__})"
        raise IngestError(ErrorCode.CORRUPT, f"{cause}; save or download it again") from error


def _pdf_page(path: Path, page: int, long_side: int) -> Image.Image:
    from knowledge_pipeline.parsing.pdf.file import draw_page, open_pdf

    with _MUPDF, open_pdf(path) as pdf:
        check_page(page, pdf.page_count)
        return draw_page(pdf[page - 1], long_side)


def _frame(path: Path, page: int, long_side: int) -> Image.Image:
    with open_image(path) as image:
        frames = page_frames(image)
        check_page(page, len(frames))
        image.seek(frames[page - 1])
        return shown(image, long_side)


def _slide(path: Path, page: int, long_side: int) -> Image.Image:
    from knowledge_pipeline.parsing.office.ooxml.loader import open_package
    from knowledge_pipeline.parsing.office.pptx.presentation import draw_slide

    with open_package(ParseRequest(path), ".pptx") as package:
        return draw_slide(package, page, long_side)
