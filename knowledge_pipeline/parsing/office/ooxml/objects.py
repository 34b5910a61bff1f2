"""Reads the pictures and embedded objects of an Office file, such as a worksheet inside a Word document."""

import io
import posixpath
import struct

from knowledge_pipeline.document import Block, Rect
from knowledge_pipeline.parsing.embedded import UNREAD_OBJECT, without_headings
from knowledge_pipeline.parsing.office.legacy import STREAMS
from knowledge_pipeline.parsing.office.ooxml.elements import Element, attribute, child, integer
from knowledge_pipeline.parsing.office.ooxml.package import DAMAGE_ERRORS, Package

CROP_UNIT = 100_000
LOGO_SIDE = 1_260_000  # in EMU, 3.5 cm; a picture that is shown smaller is a logo or an icon
PACKAGED_FILE = "\x01Ole10Native"
ROOT_FOLDERS = {b"word/": ".docx", b"xl/": ".xlsx", b"ppt/": ".pptx"}


def crop_of(fill: Element | None) -> Rect:
    """Return the part of a picture that its `blipFill` shows, from 0 to 1."""
    left, top, right, bottom = (max(integer(attribute(child(fill, "srcRect"), side)), 0) / CROP_UNIT for side in "ltrb")
    return left, top, 1 - right, 1 - bottom


def picture_blocks(package: Package, part: str, picture: Element) -> list[Block]:
    """Return the words in a `pic` element's picture, unless it is shown too small to be more than a logo."""
    extent = child(picture, "spPr", "xfrm", "ext")
    if 0 < max(integer(attribute(extent, side)) for side in ("cx", "cy")) < LOGO_SIDE:
        return []
    return fill_blocks(package, part, child(picture, "blipFill"))


def fill_blocks(package: Package, part: str, fill: Element | None) -> list[Block]:
    data = linked_part(package, part, attribute(child(fill, "blip"), "embed"))
    return package.embedded.picture(data, crop_of(fill)) if data else []


def linked_part(package: Package, part: str, relationship_id: str | None) -> bytes:
    """Return a related part's bytes, or none if it is missing or lies outside the file."""
    try:
        return package.read(package.target(part, relationship_id))
    except DAMAGE_ERRORS:
        return b""


def object_blocks(package: Package, part: str, item: Element) -> list[Block]:
    """Return the blocks of an object that is shown in place. One that is shown as an icon becomes an attachment."""
    link = package.relationships(part).get(attribute(item, "id") or "")
    name, data = _unwrapped(
        posixpath.basename(link.part) if link else "", linked_part(package, part, attribute(item, "id"))
    )
    if not data:
        package.embedded.note(UNREAD_OBJECT)
        return []
    aspect = attribute(item, "DrawAspect") or attribute(item, "dvAspect") or ""
    is_file = (attribute(item, "ProgID") or attribute(item, "progId")) == "Package"
    if is_file or "icon" in aspect.lower() or attribute(item, "showAsIcon") == "1":
        package.attachments += package.embedded.attachment(name, data)
        return []
    return without_headings(package.embedded.file(name, data))


def _unwrapped(name: str, data: bytes) -> tuple[str, bytes]:
    """Take a file out of its OLE container. Return no bytes if the container holds no file that we know."""
    import olefile

    if not name.endswith(".bin"):
        return name, data
    stem = name.removesuffix(".bin")
    try:
        with olefile.OleFileIO(io.BytesIO(data)) as container:
            if container.exists(PACKAGED_FILE):
                from oletools.oleobj import OleNativeStream

                native = OleNativeStream(container.openstream(PACKAGED_FILE).read())
                return native.filename or stem, native.data or b""
            for stream in filter(container.exists, ("Package", "CONTENTS")):
                inner = container.openstream(stream).read()
                found = (suffix for folder, suffix in ROOT_FOLDERS.items() if folder in inner)
                return stem + (".pdf" if inner.startswith(b"%PDF") else next(found, "")), inner
            return next(
                ((stem + suffix, data) for stream, suffix in STREAMS.items() if container.exists(stream)), ("", b"")
            )
    except (OSError, ValueError, LookupError, struct.error):
        return "", b""
