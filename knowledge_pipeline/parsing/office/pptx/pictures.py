"""Draws the pictures of a slide, so that a slide which is only a picture can be read like a scan page."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from knowledge_pipeline.document import Rect
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.errors import check_limit
from knowledge_pipeline.parsing.image import open_image, shown
from knowledge_pipeline.parsing.office.ooxml.elements import Element, attribute, child, contents, integer, name_of
from knowledge_pipeline.parsing.office.ooxml.graphics import is_hidden
from knowledge_pipeline.parsing.office.ooxml.objects import crop_of
from knowledge_pipeline.parsing.office.ooxml.package import DAMAGE_ERRORS, Package
from knowledge_pipeline.parsing.office.pptx.placeholders import Inheritance
from knowledge_pipeline.parsing.pdf.geometry import area, height, shared_area, width

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_SLIDE = (9_144_000, 6_858_000)  # in EMU
WHOLE: Rect = (0, 0, 1, 1)
DEGREE = 60_000


@dataclass(frozen=True, slots=True)
class Picture:
    """`frame` is the picture's place on the slide, from 0 to 1. `fill` is its `blipFill` element."""

    fill: Element
    frame: Rect
    clockwise_degrees: float = 0
    is_background: bool = False


def slide_size(package: Package) -> tuple[int, int]:
    size = child(package.xml(package.main), "sldSz")
    across, down = integer(attribute(size, "cx")), integer(attribute(size, "cy"))
    return (across, down) if across > 0 and down > 0 else DEFAULT_SLIDE


def pictures_of(slide: Element, inheritance: Inheritance, size: tuple[int, int], hidden_too: bool) -> list[Picture]:
    """Return a slide's own pictures from back to front. Exporters often make the whole page its background."""

    def walk(group: Element | None, inner: Rect, outer: Rect) -> Iterator[Picture]:
        for shape in contents(group):
            if (is_hidden(shape) and not hidden_too) or not area(inner):
                continue
            transform = inheritance.transform(shape)
            frame = _mapped(rect_of(transform), inner, outer)
            fills = (child(shape, "blipFill"), child(shape, "spPr", "blipFill"))
            if name_of(shape) == "grpSp":
                yield from walk(shape, rect_of(transform, "chOff", "chExt"), frame)
            elif (fill := next((item for item in fills if item is not None), None)) is not None:
                yield Picture(fill, frame, integer(attribute(transform, "rot")) / DEGREE)

    background = child(slide, "cSld", "bg", "bgPr", "blipFill")
    found = [] if background is None else [Picture(background, WHOLE, is_background=True)]
    found += walk(child(slide, "cSld", "spTree"), (0, 0, *size), WHOLE)
    return [picture for picture in found if shared_area(picture.frame, WHOLE)]


def rect_of(transform: Element | None, offset: str = "off", extent: str = "ext") -> Rect:
    x, y = (integer(attribute(child(transform, offset), axis)) for axis in ("x", "y"))
    across, down = (integer(attribute(child(transform, extent), axis)) for axis in ("cx", "cy"))
    return x, y, x + across, y + down


def draw(package: Package, part: str, pictures: list[Picture], size: tuple[int, int], long_side: int) -> "Image":
    """Draw the pictures on a white slide. One that is linked, damaged or a vector drawing is left out."""
    import PIL.Image

    across, down = (max(round(side * long_side / max(size)), 1) for side in size)
    sheet = PIL.Image.new("RGB", (across, down), "white")
    for picture in pictures:
        x0, y0, x1, y1 = _mapped(picture.frame, WHOLE, (0, 0, across, down))
        with suppress(IngestError, OSError, SyntaxError, ValueError, *DAMAGE_ERRORS):
            check_limit(package.limits, "max_image_pixels", (x1 - x0) * (y1 - y0), "pixels in one image")
            image = _cropped(package, part, picture.fill, 2 * long_side).resize((round(x1 - x0), round(y1 - y0)))
            image = image.convert("RGBA").rotate(-picture.clockwise_degrees, expand=True)
            sheet.paste(image, (round((x0 + x1 - image.width) / 2), round((y0 + y1 - image.height) / 2)), image)
    return sheet


def _cropped(package: Package, part: str, fill: Element, long_side: int) -> "Image":
    data = package.read(package.target(part, attribute(child(fill, "blip"), "embed")))
    with open_image(io.BytesIO(data)) as image:
        check_limit(package.limits, "max_image_pixels", image.width * image.height, "pixels in one image")
        whole = shown(image, long_side, transparent=True)
    return whole.crop(_mapped(crop_of(fill), WHOLE, (0, 0, *whole.size)))


def _mapped(rect: Rect, source: Rect, target: Rect) -> Rect:
    x0, x1 = (target[0] + (x - source[0]) * width(target) / width(source) for x in rect[::2])
    y0, y1 = (target[1] + (y - source[1]) * height(target) / height(source) for y in rect[1::2])
    return x0, y0, x1, y1
