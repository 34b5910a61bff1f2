"""Parses an image file. Each frame is a scan page."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from knowledge_pipeline.document import Note, ParsedDocument
from knowledge_pipeline.parsing.errors import check_limit, corrupt
from knowledge_pipeline.parsing.request import ParseRequest

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow reads many more, some through other programs. A photo under the wrong one of these suffixes is common.
READERS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "HEIF")
ANIMATED = ("GIF", "PNG", "WEBP")
ANIMATION_PAGES = 8  # frames, spread over an animation; neighbouring ones show nearly the same
CHECKING_SIDE = 64  # lets a JPEG be decoded small when all that matters is that it can be


def parse_image(request: ParseRequest) -> ParsedDocument:
    from knowledge_pipeline.parsing.pdf.document import assemble
    from knowledge_pipeline.parsing.pdf.faults import unread_parts, unreadable_pages
    from knowledge_pipeline.parsing.pdf.layout import PageLayout

    layouts, faults = [], {}
    with open_image(request.path) as image:
        frames, total = page_frames(image), getattr(image, "n_frames", 1)
        check_limit(request.limits, "max_pages", len(frames), "frames")
        is_sampled = image.format in ANIMATED and len(frames) < total
        for page, frame in enumerate(frames, 1):
            layout = PageLayout()
            try:
                image.seek(frame)
                check_limit(request.limits, "max_image_pixels", image.width * image.height, "pixels in one image")
                if request.ocr:
                    from knowledge_pipeline.parsing.pdf.ocr import OCR_LONG_SIDE, read_picture

                    layout = read_picture(shown(image, OCR_LONG_SIDE))
                else:
                    image.draft(None, (CHECKING_SIDE, CHECKING_SIDE))
                    image.load()
                    layout = PageLayout(scan=True)
            except (OSError, EOFError, RuntimeError, SyntaxError, ValueError):
                faults[page] = "the picture is damaged or cut short"
            layouts.append(layout)
    parsed = assemble(layouts)
    sampled = [Note("animation", f"only {len(frames)} of the animation's {total} frames are read")] * is_sampled
    return replace(parsed, notes=(*unreadable_pages(faults, parsed), *unread_parts(layouts, request.ocr), *sampled))


@contextmanager
def open_image(path: Path | IO[bytes]) -> Iterator["Image"]:
    import PIL.Image
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False)
    # `max_image_pixels` is the limit. Pillow's own is lower, and would refuse a large scan that was admitted.
    PIL.Image.MAX_IMAGE_PIXELS = None
    try:
        image = PIL.Image.open(path, formats=READERS)
    except PIL.UnidentifiedImageError:
        raise corrupt("is corrupt, or is no image") from None
    with image:
        yield image


def page_frames(image: "Image") -> Sequence[int]:
    """Return the frames that are pages. The previews and depth maps in a camera's JPEG are none."""
    count = 1 if image.format == "MPO" else int(getattr(image, "n_frames", 1))
    if image.format in ANIMATED and count > ANIMATION_PAGES:
        return [n * (count - 1) // (ANIMATION_PAGES - 1) for n in range(ANIMATION_PAGES)]
    return range(count)


def shown(image: "Image", long_side: int, transparent: bool = False) -> "Image":
    """Return the current frame turned as its EXIF says, at most this long, and on white unless `transparent`."""
    import PIL.Image
    from PIL import ImageOps

    image.draft(None, (long_side, long_side))
    frame = ImageOps.exif_transpose(image)
    if frame.mode.startswith("I"):  # 16 bits, which a conversion would clip and not scale
        frame = frame.convert("I").point(lambda value: value / 257)
    frame = frame.convert("RGBA" if frame.has_transparency_data else "L" if frame.mode in "1LI" else "RGB")
    frame.thumbnail((long_side, long_side))
    if frame.mode == "RGBA":
        if transparent:
            return frame
        frame = PIL.Image.alpha_composite(PIL.Image.new("RGBA", frame.size, "white"), frame)
    return frame.convert("RGB")
