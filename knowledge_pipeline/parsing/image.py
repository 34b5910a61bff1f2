"""Image files: no text, and a scan page per frame."""

from knowledge_pipeline.document import Page, ParsedDocument
from knowledge_pipeline.parsing.request import ParseRequest


def parse_image(request: ParseRequest) -> ParsedDocument:
    from PIL import Image

    with Image.open(request.path) as image:
        numbers = tuple(range(1, getattr(image, "n_frames", 1) + 1))
    return ParsedDocument(tuple(map(Page, numbers)), scan_pages=numbers, is_scanned=True)
