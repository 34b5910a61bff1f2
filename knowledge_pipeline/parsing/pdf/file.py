"""Opens and draws a PDF file with MuPDF, and reports the damage that MuPDF would mend in silence."""

import re
from pathlib import Path

import pymupdf
from PIL import Image

from knowledge_pipeline.parsing.errors import corrupt, locked
from knowledge_pipeline.parsing.pdf.geometry import Frame

# MuPDF writes to stdout, where `--json` allows nothing but results.
pymupdf.TOOLS.mupdf_display_errors(False)
pymupdf.TOOLS.mupdf_display_warnings(False)

MUPDF_ERRORS = (pymupdf.mupdf.FzErrorBase, RuntimeError, ValueError)
OBJECT_START = re.compile(rb"\d \d{1,5} obj\b")
# MuPDF's words for content that it skipped. It warns of much else that loses nothing.
LOSS = re.compile(
    r"zlib error|premature end|read error|page may not be correct|content stream is not a stream|non-page object"
    r"|cannot find (XObject|page)|cannot load content stream|too many syntax errors"
)


def open_pdf(path: Path) -> pymupdf.Document:
    try:
        pdf = pymupdf.open(path, filetype="pdf")
    except pymupdf.FileDataError:
        raise corrupt("is corrupt or cut short, or is no PDF") from None
    if pdf.needs_pass:
        pdf.close()
        raise locked()
    if not pdf.is_pdf or not pdf.page_count:
        pdf.close()
        raise corrupt("is corrupt or cut short, or is no PDF")
    pymupdf.TOOLS.reset_mupdf_warnings()
    return pdf


def check_whole(path: Path) -> None:
    """Refuse a file that does not end with its index. MuPDF would rebuild the index, and show the rest as whole."""
    content = path.read_bytes()
    if OBJECT_START.search(content, max(content.rfind(b"startxref"), content.rfind(b"%%EOF"), 0)):
        raise corrupt("is cut short (truncated), so a part of it is missing")


def lost_content() -> bool:
    """Whether MuPDF has skipped damaged content since this was last asked."""
    return bool(LOSS.search(pymupdf.TOOLS.mupdf_warnings(reset=True)))


def draw_page(page: pymupdf.Page, long_side: int) -> Image.Image:
    zoom = long_side / max(page.rect.width, page.rect.height)
    pixels = page.get_pixmap(matrix=pymupdf.Matrix(zoom, zoom))
    return Image.frombytes("RGB", (pixels.width, pixels.height), pixels.samples)


def frame_of(page: pymupdf.Page) -> Frame:
    """Return the frame in which MuPDF gives coordinates: the page before it is rotated."""
    return Frame(tuple(page.rect * page.derotation_matrix), page.rotation // 90)
