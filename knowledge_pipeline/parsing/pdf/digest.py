"""Digests all that a page draws. The digest survives changes to other pages, and saving the file again."""

import hashlib
import re
from typing import NamedTuple

import pymupdf
from pymupdf import mupdf

REFERENCE = re.compile(r"(\d+) \d+ R\b")
NAME = re.compile(rb"/([^\s/<>\[\]()%{}]+)")
ESCAPE = re.compile(rb"#([0-9a-fA-F]{2})")
# How a stream is packed, and the numbers that tie an object to the file's tagged structure.
INCIDENTAL = re.compile(r"/(Length|StructParents?) \d+( \d+ R)?|/Filter(/FlateDecode|\[/FlateDecode\])")
# What an annotation points to but does not draw.
ELSEWHERE = re.compile(r"/Type/(Pages?|Catalog|StructElem)\b|/Subtype/Link\b")


class PdfObject(NamedTuple):
    """The digest leaves out the numbers of the objects that this one refers to."""

    digest: bytes
    references: list[int]


class PageDigests:
    """Reads each object of a file once, however many pages use it."""

    def __init__(self, pdf: pymupdf.Document, salt: str) -> None:
        self._pdf = pdf
        self._objects: dict[int, PdfObject] = {}
        self._trailer = mupdf.pdf_trailer(mupdf.pdf_specifics(pdf.this))
        self._salt = salt + self._closure(_source(mupdf.pdf_dict_getp(self._trailer, "Root/OCProperties")))

    def of(self, page: pymupdf.Page) -> str:
        contents = page.read_contents()
        own = mupdf.pdf_page_from_fz_page(page.this).obj()
        parts = [
            self._salt,
            hashlib.sha256(contents).hexdigest(),
            str((page.rotation, page.rect, page.cropbox, page.mediabox)),
            self._closure(_used_resources(own, contents) + _source(mupdf.pdf_dict_gets(own, "Annots"))),
            self._replacement_texts(own),
        ]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _closure(self, source: str) -> str:
        """Digest `source` and every object that it refers to, numbering the objects as they are met."""
        digest = hashlib.sha256()
        queue = [_parsed(source)]
        numbers: dict[int, int] = {}
        for current in queue:
            for xref in current.references:
                if xref not in numbers:
                    numbers[xref] = len(numbers)
                    queue.append(self._object(xref))
            digest.update(current.digest + str([numbers[xref] for xref in current.references]).encode())
        return digest.hexdigest()

    def _object(self, xref: int) -> PdfObject:
        if xref not in self._objects:
            self._objects[xref] = self._read(xref)
        return self._objects[xref]

    def _read(self, xref: int) -> PdfObject:
        reference = mupdf.pdf_new_indirect(mupdf.pdf_specifics(self._pdf.this), xref, 0)
        source = _source(mupdf.pdf_resolve_indirect(reference))
        if source.startswith("<<") and ELSEWHERE.search(source):
            return _parsed("")
        if not mupdf.pdf_is_stream(reference):
            return _parsed(source)
        # Pictures stay packed, because unpacking them costs more than the page's layout does.
        read = self._pdf.xref_stream_raw if "/Subtype/Image" in source else self._pdf.xref_stream
        return _parsed(source, read(xref) or b"")

    def _replacement_texts(self, page: mupdf.PdfObj) -> str:
        """Return the true texts of glyphs, which a tagged file may keep in its structure tree."""
        tree = mupdf.pdf_dict_getp(self._trailer, "Root/StructTreeRoot/ParentTree")
        elements = mupdf.pdf_lookup_number(tree, mupdf.pdf_to_int(mupdf.pdf_dict_gets(page, "StructParents")))
        members = (mupdf.pdf_array_get(elements, n) for n in range(mupdf.pdf_array_len(elements)))
        texts = (mupdf.pdf_dict_get_text_string(member, mupdf.PDF_ENUM_NAME_ActualText) for member in members)
        return str([(n, text) for n, text in enumerate(texts) if text])


def _used_resources(page: mupdf.PdfObj, contents: bytes) -> str:
    """Return the resources that the page names. Many files give every page one list of all fonts and pictures."""
    resources = mupdf.pdf_dict_get_inheritable(page, mupdf.PDF_ENUM_NAME_Resources)
    names = sorted({ESCAPE.sub(lambda code: bytes.fromhex(code[1].decode()), name) for name in NAME.findall(contents)})
    used = []
    for kind in ("Font", "XObject", "ExtGState", "ColorSpace", "Pattern", "Shading", "Properties"):
        listed = mupdf.pdf_dict_gets(resources, kind)
        if not mupdf.pdf_is_dict(listed):
            continue
        if not all(name.isascii() for name in names):
            used.append(_source(listed))
            continue
        entries = ((name, mupdf.pdf_dict_gets(listed, name.decode())) for name in names)
        used += [f"{kind}{name!r} {_source(entry)}" for name, entry in entries if entry.m_internal]
    return " ".join(used)


def _source(item: mupdf.PdfObj) -> str:
    if not item.m_internal:
        return ""
    return str(pymupdf.JM_object_to_buffer(item, 1, 1).fz_buffer_extract().decode("latin-1"))


def _parsed(source: str, stream: bytes = b"") -> PdfObject:
    source = INCIDENTAL.sub("", source)
    digest = hashlib.sha256(REFERENCE.sub("R", source).encode() + b"\0")
    digest.update(stream)
    return PdfObject(digest.digest(), [int(xref) for xref in REFERENCE.findall(source)])
