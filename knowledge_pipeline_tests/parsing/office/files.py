"""Small Office files for tests, and what parsing makes of them."""

import io
import zipfile

import openpyxl

from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import Limits

SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONSHIPS = f"{SCHEMAS}/officeDocument/2006/relationships"
NAMESPACES = (
    f'xmlns:w="{SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{RELATIONSHIPS}" '
    f'xmlns:m="{SCHEMAS}/officeDocument/2006/math" xmlns:mc="{SCHEMAS}/markup-compatibility/2006" '
    f'xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:d="{SCHEMAS}/drawingml/2006/diagram"'
)


def parse(tmp_path, name, data, ocr=False, include_hidden=False, layouts=(), **limits):
    path = tmp_path / "original"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return parse_file(
        name, ParseRequest(path, Limits(**limits), ocr=ocr, include_hidden=include_hidden, layouts=dict(layouts))
    )


def outline(parsed):
    """Each block as a test states it: a table's rows with the header first, or the text, after `#` for a heading."""
    return [
        [list(row) for row in (block.table.header, *block.table.rows)]
        if block.table
        else "#" * block.level + " " * bool(block.level) + block.text
        for block in parsed.blocks()
    ]


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(data, part, old, new):
    parts = unzipped(data)
    assert old.encode() in parts[part]
    return zipped(parts | {part: parts[part].replace(old.encode(), new.encode())})


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def listing(targets):
    """Relationships whose id is also their kind."""
    items = (f'<Relationship Id="{kind}" Type="{RELATIONSHIPS}/{kind}" Target="{to}"/>' for kind, to in targets.items())
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{"".join(items)}</Relationships>'


def word_file(body, **related):
    """A document from the XML of its body, and of each related part by its kind."""
    return zipped(
        {
            "_rels/.rels": listing({"officeDocument": "word/document.xml"}),
            "word/document.xml": f"<w:document {NAMESPACES}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": listing({kind: f"{kind}.xml" for kind in related}),
            **{f"word/{kind}.xml": f"<w:{kind} {NAMESPACES}>{xml}</w:{kind}>" for kind, xml in related.items()},
        }
    )


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def para(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content if '<' in content else run(content)}</w:p>"


def cell(content, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content if '<' in content else para(content)}</w:tc>"


def table(*rows):
    """A row is its XML, or a list of cells, each its XML or its content."""
    cells = (
        row if isinstance(row, str) else "".join(item if item.startswith("<w:tc>") else cell(item) for item in row)
        for row in rows
    )
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def workbook(rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    return book
