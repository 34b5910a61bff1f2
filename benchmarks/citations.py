"""Checks that the words under a chunk's boxes are the chunk's, over folders of PDF and Office files.

    python benchmarks/citations.py FOLDER... [--scanned] [--previews FOLDER] [--at-least 0.99]

The words are read again from the page by PyMuPDF, letter by letter. A chunk is right if all of these hold:

- Nine tenths of the letters under its boxes are its own. A box holds whole lines, so the first and the last line may
  also show a neighbour's words.
- Four fifths of its letters lie under its boxes. A table's repeated header and a slide's notes are not counted.
- Each page on which its boxes show any words shows some of its own.

With `--scanned`, the first pages of each PDF become pictures, and OCR's boxes are laid on the original's words.
"""

import argparse
import hashlib
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pymupdf

from knowledge_pipeline.chunking import boxes_of_each, chunk_document
from knowledge_pipeline.document import Box, Chunk
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.characters import letters_of
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.formats import OFFICE_SUFFIXES, format_of
from knowledge_pipeline.parsing.office.preview import convert_to_pdf, locate_blocks
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import ChunkSettings, Limits

RUN = 5  # letters in a row that two texts must share for those letters to count as shared
OWN_SHARE, SHOWN_SHARE = 0.9, 0.8
SCANNED_PAGES, SCAN_DPI = 2, 150
CONVERSION_SECONDS = 600
REMARKS = re.compile(r"(?s)(?:^|\n\n)(?:Notes|Comment): .*")

Letter = tuple[float, float, str]


class Pages:
    def __init__(self, pdf: bytes) -> None:
        self._document = pymupdf.open(stream=pdf)
        self._lines = lru_cache(4)(self._read)

    def _read(self, number: int) -> list[tuple[float, float, list[Letter]]]:
        page, lines = self._document[number - 1], []
        a, b, c, d, e, f = page.rotation_matrix * pymupdf.Matrix(1 / page.rect.width, 1 / page.rect.height)
        for block in page.get_text("rawdict", flags=pymupdf.TEXT_MEDIABOX_CLIP)["blocks"]:
            for line in block["lines"]:
                found = ((each["bbox"], each["c"]) for span in line["spans"] for each in span["chars"])
                centres = (((x0 + x1) / 2, (y0 + y1) / 2, text) for (x0, y0, x1, y1), text in found)
                if letters := [(a * x + c * y + e, b * x + d * y + f, text) for x, y, text in centres]:
                    lines.append((min(y for _, y, _ in letters), max(y for _, y, _ in letters), letters))
        return lines

    def under(self, box: Box) -> list[tuple[float, str]]:
        """Return the height and the letters of each line within the box."""
        x0, y0, x1, y1 = box.bbox
        near = (line for line in self._lines(box.page) if line[0] <= y1 and y0 <= line[1])
        inside = ((top, (text for x, y, text in own if x0 <= x <= x1 and y0 <= y <= y1)) for top, _, own in near)
        return [(round(top, 2), text) for top, letters in inside if (text := letters_of("".join(letters)))]


def shared(text: str, other: str) -> list[bool]:
    """Tell for each letter of `text` whether it is in a run that `other` has too."""
    size = min(RUN, len(text), len(other))
    runs, found = {other[at : at + size] for at in range(len(other) - size + 1)}, [False] * len(text)
    for at in range(len(text) - size + 1):
        if text[at : at + size] in runs:
            found[at : at + size] = [True] * size
    return found


def fault(chunk: Chunk, pages: Pages) -> str | None:
    if chunk.table:
        return _table_fault(chunk, pages)
    own = letters_of(REMARKS.sub("", chunk.content))
    lines = [(box.page, *line) for box in chunk.boxes for line in pages.under(box)]
    under = "".join(text for *_, text in lines)
    places = [(page, height) for page, height, text in lines for _ in text]
    # The lines of a formula are short, and come in any order.
    is_short_own = (len(text) < RUN and text in own for *_, text in lines for _ in text)
    is_own = [in_run or whole for in_run, whole in zip(shared(under, own), is_short_own, strict=True)]
    edges = {*places[:1], *places[-1:]}
    if sum(not mine and place not in edges for mine, place in zip(is_own, places, strict=True)) > (1 - OWN_SHARE) * len(
        under
    ):
        return "other words under its boxes"
    if sum(shared(own, under)) < SHOWN_SHARE * len(own):
        return "its words are outside its boxes"
    showing = {
        page for page, _, text in lines if any(shared(text, own)) or text[:1] == own[-1:] or text[-1:] == own[:1]
    }
    return "a page without its words" if own and showing != {page for page, *_ in lines} else None


def _table_fault(chunk: Chunk, pages: Pages) -> str | None:
    """A cell may be shorter than a run, so its letters are compared in any order."""
    assert chunk.table
    under: dict[tuple[int, int], Counter[str]] = {}
    for box in chunk.boxes:
        if box.row is not None and box.col is not None and (box.row or not chunk.table.rows):
            under.setdefault((box.row, box.col), Counter()).update("".join(text for _, text in pages.under(box)))
    rows = list(enumerate(chunk.table.all_rows))[bool(chunk.table.rows) :]
    cells = {(n, col): Counter(letters_of(cell)) for n, row in rows for col, cell in enumerate(row)}
    right = sum((letters & cells.get(place, Counter())).total() for place, letters in under.items())
    if right < OWN_SHARE * sum(letters.total() for letters in under.values()):
        return "other words under its cells' boxes"
    # A merged cell is repeated in each of its rows, and printed once.
    wanted = sum(own.total() for (n, col), own in cells.items() if (n, col) in under or own != cells.get((n - 1, col)))
    return "its cells are outside its boxes" if right < SHOWN_SHARE * wanted else None


def cited(file: Path, previews: Path, is_scanned: bool) -> tuple[Sequence[Chunk], bytes]:
    """Return a file's chunks, and the PDF that their boxes lie on."""
    data, source = file.read_bytes(), file
    saved = previews / f"{hashlib.sha256(data).hexdigest()[:16]}.pdf"
    if is_scanned:
        with pymupdf.open(stream=data) as original, pymupdf.open() as scan:
            for page in original.pages(0, min(SCANNED_PAGES, len(original))):
                sheet = scan.new_page(width=page.rect.width, height=page.rect.height)
                sheet.insert_image(sheet.rect, pixmap=page.get_pixmap(dpi=SCAN_DPI))
            scan.save(source := saved, deflate=True)
    parsed = parse_file(file.name, ParseRequest(source, Limits(), ocr=is_scanned))
    chunks = chunk_document(parsed, ChunkSettings()).chunks
    if file.suffix.lower() == ".pdf":
        return chunks, data
    if not saved.exists():
        saved.write_bytes(convert_to_pdf(file, file.name, format_of(file.name).suffixes[0], CONVERSION_SECONDS))
    boxes = boxes_of_each((chunk.parts for chunk in chunks), locate_blocks(parsed, saved.read_bytes()))
    return [replace(chunk, boxes=own) for chunk, own in zip(chunks, boxes, strict=True)], saved.read_bytes()


def files_in(paths: Sequence[Path], suffixes: set[str]) -> Iterator[Path]:
    found = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return (file for file in found if file.suffix.lower() in suffixes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--scanned", action="store_true")
    parser.add_argument("--previews", type=Path, help="a folder that keeps the previews for the next run")
    parser.add_argument("--at-least", type=float, default=0.99)
    given = parser.parse_args()
    total: Counter[str | None] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for file in files_in(given.paths, {".pdf", *(() if given.scanned else OFFICE_SUFFIXES)}):
            try:
                chunks, pdf = cited(file, given.previews or Path(folder), given.scanned)
            except IngestError as error:
                print(f"skipped: {error.message}")
                continue
            pages = Pages(pdf)
            faults = Counter(fault(chunk, pages) if chunk.boxes else "no boxes" for chunk in chunks)
            total += faults
            print(f"{file.name}: {faults.pop(None, 0)} of {len(chunks)} right", dict(faults) or "", flush=True)
    right, unboxed = total.pop(None, 0), total.pop("no boxes", 0)
    share = right / max(right + total.total(), 1)
    print(f"{share:.2%} of {right + total.total()} chunks with boxes are right; {unboxed} have none", dict(total))
    return share < given.at_least


if __name__ == "__main__":
    sys.exit(main())
