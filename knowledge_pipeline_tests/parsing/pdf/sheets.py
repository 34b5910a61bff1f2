"""Builds small PDF files for the tests, and reads them back."""

import io

import pymupdf
from PIL import Image, ImageChops

from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest

PROSE = "The harbour office records every vessel that enters, with its tonnage, its cargo and its berth. "
STOCK = [["Grain", "Bin", "Tonnes"], ["Barley", "North", "120"], ["Spelt", "", "35"], ["Rye", "South", "64"]]


def write(page, lines, x=72, y=150, size=11, step=14, font=None):
    for number, line in enumerate([lines] if isinstance(lines, str) else lines):
        face = font or ("helv" if line.isascii() else "china-s")
        page.insert_text((x, y + number * step), line, fontsize=size, fontname=face)


def flow(page, text, rect, size=10):
    assert page.insert_textbox(rect, text, fontsize=size) >= 0


def table(page, rows, x=72, y=200, across=120, down=20, ruled=True):
    """Draw a table. A cell that is None is merged with the one to its left."""
    shape = page.new_shape()
    for r, row in enumerate(rows):
        for c, text in enumerate(row):
            if text is None:
                continue
            span = 1 + next((n for n, after in enumerate(row[c + 1 :]) if after is not None), len(row) - c - 1)
            if ruled:
                shape.draw_rect((x + c * across, y + r * down, x + (c + span) * across, y + (r + 1) * down))
            font = "helv" if text.isascii() else "china-s"
            shape.insert_text((x + c * across + 4, y + r * down + 13), text, fontsize=9, fontname=font)
    shape.finish()
    shape.commit()


def picture(page, blank=False):
    image = Image.new("L", (60, 80), 255)
    if not blank:
        image.paste(0, (10, 10, 50, 30))
    content = io.BytesIO()
    image.save(content, "PNG")
    page.insert_image(page.rect, stream=content.getvalue(), keep_proportion=False)


def parse_path(path, **options):
    return parse_file(path.name, ParseRequest(path, **options))


def texts(parsed):
    return [block.content for block in parsed.blocks()]


def grids(parsed):
    return [[list(row) for row in (b.table.header, *b.table.rows)] for b in parsed.blocks() if b.table]


def ink_of(image):
    """Where anything is drawn, from 0 to 1."""
    x0, y0, x1, y1 = ImageChops.invert(image.convert("L")).point(lambda shade: 255 * (shade > 60)).getbbox()
    return x0 / image.width, y0 / image.height, x1 / image.width, y1 / image.height


class Pdf:
    def __init__(self, folder):
        self.document = pymupdf.open()
        self.path = folder / "sample.pdf"

    def page(self):
        return self.document.new_page()

    def save(self, **options):
        self.path.write_bytes(self.document.tobytes(**options))
        return self.path

    def parse(self, **options):
        return parse_path(self.save(), **options)
