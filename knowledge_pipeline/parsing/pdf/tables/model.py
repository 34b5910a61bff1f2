"""Asks PyMuPDF's layout model where a page's tables are. Their cells are found without it."""

from functools import cache
from typing import Any

import pymupdf

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import width
from knowledge_pipeline.parsing.pdf.words import ASCENT, Ink

# The variant that reads text and vector features alone. The default one also runs a network over the page's picture.
FEATURES = "rf"


class _ModelPage:
    """A page that spares the model two costly steps: a picture that it never looks at, and a search for false bold."""

    def __init__(self, page: pymupdf.Page) -> None:
        self._page = page

    def __getattr__(self, name: str) -> Any:
        return getattr(self._page, name)

    def get_pixmap(self) -> pymupdf.Pixmap:
        return pymupdf.Pixmap(pymupdf.csRGB, (0, 0, 1, 1))

    def get_textpage(self, flags: int) -> pymupdf.TextPage:
        return self._page.get_textpage(flags=flags & ~pymupdf.TEXT_COLLECT_STYLES)


def table_regions(page: pymupdf.Page, to_shown: int) -> list[Rect]:
    """Return the tables as shares of the upright page. `to_shown` quarter turns bring that to the page as shown."""
    turn = (page.rotation // 90 - to_shown) % 4
    if not turn and not page.rotation:
        return _regions(page)
    rotation = page.rotation
    page.set_rotation(0)
    try:
        with pymupdf.open() as scratch:
            across, down = page.rect[2:][:: -1 if turn % 2 else 1]
            upright = scratch.new_page(width=across, height=down)
            upright.show_pdf_page(upright.rect, page.parent, page.number, rotate=-90 * turn)
            return _regions(upright)
    finally:
        page.set_rotation(rotation)


def recognized_table_regions(ink: Ink, to_shown: int) -> list[Rect]:
    """Return the tables among words that OCR read. The model reads only PDF pages, so they are typeset as one."""
    with pymupdf.open() as scratch:
        page = scratch.new_page(width=ink.page[2], height=ink.page[3])
        writer, shape, font = pymupdf.TextWriter(page.rect), page.new_shape(), pymupdf.Font("helv")
        for word in ink.words:
            size = min(word.size, width(word.rect) / max(font.text_length(word.text, 1), 0.1))
            writer.append((word.rect[0], word.rect[1] + ASCENT * word.size), word.text, font=font, fontsize=size)
        writer.write_text(page)
        for stroke in ink.strokes:
            shape.draw_line(stroke[:2], stroke[2:])
        shape.finish(closePath=False)
        shape.commit()
        return _regions(page)


def _regions(page: pymupdf.Page) -> list[Rect]:
    across, down = page.rect.width, page.rect.height
    found = _model().predict(_ModelPage(page))
    return [(x0 / across, y0 / down, x1 / across, y1 / down) for x0, y0, x1, y1, kind in found if kind == "table"]


@cache
def _model() -> Any:
    import onnxruntime

    # Importing the package loads the default variant, unless PyMuPDF already has a layout function.
    own, pymupdf._get_layout = pymupdf._get_layout, list
    try:
        from pymupdf.layout.onnx.BoxRFDGNN import BoxRFDGNN
    finally:
        pymupdf._get_layout = own
    model: Any = BoxRFDGNN(feature_set_name=FEATURES, imf_model_path="", table_grid_model_ver="V1")
    options = model.session.get_session_options()  # the model takes none, so its session is opened again
    options.intra_op_num_threads = 1  # more threads mostly spin
    model.session = onnxruntime.InferenceSession(model.model_path, options, model.session.get_providers())
    model.table_grid_extractor = None  # cells come from the rules and the words
    return model
