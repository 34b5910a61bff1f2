"""Files chosen from a corpus by rule, and edits of them."""

import random
import shutil
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

import docx
import pymupdf

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest

SHARED_SUFFIXES = (".pdf", ".docx", ".pptx", ".xlsx", ".md")  # that LlamaIndex reads as text too, by default
PAGE_CHARACTERS = 2_000  # of a format that has no pages
NEW_WORDS = "This sentence was added in the second edition."


def pages_of(file: Path) -> int:
    """0 for a file that is locked, damaged or mostly scanned."""
    if file.suffix == ".pdf":
        with pymupdf.open(file) as pdf:
            has_text = not pdf.needs_pass and 2 * sum(bool(page.get_text().strip()) for page in pdf) > len(pdf)
            return len(pdf) if has_text else 0
    try:
        parsed = parse_file(file.name, ParseRequest(file))
    except IngestError:
        return 0
    characters = sum(len(block.content) for page in parsed.pages for block in page.blocks)
    return max(len(parsed.pages), round(characters / PAGE_CHARACTERS))


def page_counts(corpus: Path) -> dict[Path, int]:
    files = sorted(file for file in corpus.rglob("*") if file.suffix in SHARED_SUFFIXES)
    return {file: pages for file in files if (pages := pages_of(file))}


def longest(counts: dict[Path, int], suffix: str) -> Path:
    files = [file for file in counts if file.suffix == suffix]
    if not files:
        raise SystemExit(f"the corpus needs a {suffix} file")
    return max(files, key=counts.__getitem__)


def mixed(counts: dict[Path, int], pages: int) -> Iterator[Path]:
    """Files of each format in turn, in seeded order, up to so many pages."""
    files = random.Random(0).sample(list(counts), len(counts))
    by_format = [[file for file in files if file.suffix == suffix] for suffix in SHARED_SUFFIXES]
    left = pages
    for file in filter(None, chain.from_iterable(zip_longest(*by_format))):
        if counts[file] <= left:
            left -= counts[file]
            yield file


def copied(files: list[Path], folder: Path) -> Path:
    folder.mkdir()
    for file in files:
        shutil.copyfile(file, folder / file.name)
    return folder


def edit_paragraph(path: Path) -> None:
    document = docx.Document(str(path))
    paragraphs = [paragraph for paragraph in document.paragraphs if len(paragraph.text) > len(NEW_WORDS)]
    paragraphs[len(paragraphs) // 2].add_run(f" {NEW_WORDS}")
    document.save(str(path))


def edit_page(path: Path) -> None:
    with pymupdf.open(stream=path.read_bytes()) as pdf:
        page = pdf[len(pdf) // 2]
        page.insert_text((72, page.rect.height / 2), NEW_WORDS)
        pdf.save(path, garbage=3)


def repeated(source: Path, path: Path, pages: int, distinct: int) -> None:
    """A PDF of so many pages, each with its own number, that goes through the first `distinct` ones of `source`."""
    with pymupdf.open(source) as original, pymupdf.open() as pdf:
        while len(pdf) < pages:
            pdf.insert_pdf(original, to_page=min(distinct, pages - len(pdf)) - 1, final=False)
        for page in pdf:
            page.insert_text((page.rect.width / 2, page.rect.height - 10), str(page.number + 1), fontsize=7)
        pdf.save(path, garbage=4, deflate=True)
