"""Reads the words in a document's pictures by OCR, and remembers them so that no picture is read twice."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from knowledge_pipeline.document import Block, Rect
from knowledge_pipeline.parsing.errors import check_limit, corrupt
from knowledge_pipeline.parsing.image import open_image, shown
from knowledge_pipeline.parsing.pdf.layout import PDF_VERSION, PageLayout
from knowledge_pipeline.settings import Limits

ICON_SIDES = (24, 200)  # pixels; a picture whose shorter or longer side is below these is a rule, an icon or a logo
MOST_REMEMBERED = 500
_recent: dict[str, str] = {}  # this process's last pictures, since many documents hold the same letterhead


@dataclass(slots=True)
class PictureReader:
    """`known` holds the layouts of the document's previous version, and `saved` gathers this version's."""

    limits: Limits
    known: Mapping[str, str]
    saved: dict[str, str] = field(default_factory=dict)

    def read(self, data: bytes, crop: Rect) -> list[Block]:
        from knowledge_pipeline.parsing.pdf.document import assemble

        digest = hashlib.sha256(data + repr((crop, PDF_VERSION)).encode()).hexdigest()[:32]
        layout = self.known.get(digest) or _recent.get(digest) or self._layout(data, crop).saved()
        if len(_recent) >= MOST_REMEMBERED:
            del _recent[next(iter(_recent))]
        self.saved[digest] = _recent[digest] = layout
        blocks = assemble([PageLayout.restored(layout)]).blocks()
        # A lone sign is a shape in a photograph.
        return [replace(block, boxes=(), lines=()) for block in blocks if sum(map(str.isalnum, block.content)) > 1]

    def _layout(self, data: bytes, crop: Rect) -> PageLayout:
        from knowledge_pipeline.parsing.pdf.ocr import OCR_LONG_SIDE, read_picture

        try:
            with open_image(io.BytesIO(data)) as image:
                if min(image.size) < ICON_SIDES[0] or max(image.size) < ICON_SIDES[1]:
                    return PageLayout()
                check_limit(self.limits, "max_image_pixels", image.width * image.height, "pixels in one image")
                whole = shown(image, OCR_LONG_SIDE)
            x0, y0, x1, y1 = (share * side for share, side in zip(crop, whole.size * 2, strict=True))
            part = whole.crop((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)))
        except (OSError, EOFError, SyntaxError, ValueError) as error:
            raise corrupt("is a damaged picture") from error
        return read_picture(part)
