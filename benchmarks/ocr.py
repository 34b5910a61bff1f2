"""A scan page's whole parse against RapidOCR, which runs the same two models, in CPU time on one core."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pymupdf

from benchmarks.harness import Result, one_core
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.pdf.file import draw_page
from knowledge_pipeline.parsing.pdf.layout import OCR_LONG_SIDE
from knowledge_pipeline.parsing.request import ParseRequest

PAGES = 12


def results(corpus: Path) -> Iterator[Result]:
    from rapidocr import RapidOCR

    scans = list(_scans(corpus))
    with one_core():
        theirs = RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"})
        pages, seconds, letters = 0, [0.0, 0.0], [Counter[str](), Counter[str]()]

        def by_us(file: Path) -> list[str]:
            parsed = parse_file(file.name, ParseRequest(file, ocr=True))
            return [block.content for page in parsed.pages for block in page.blocks]

        def by_them(file: Path) -> list[str]:
            with pymupdf.open(file) as pdf:
                return [line for page in pdf for line in theirs(draw_page(page, OCR_LONG_SIDE)).txts or ()]

        for file, count in scans:
            pages += count
            for side, read in enumerate((by_us, by_them)):
                started = time.process_time()
                letters[side].update(filter(str.isalnum, "".join(read(file))))
                seconds[side] += time.process_time() - started
    same = (letters[0] & letters[1]).total() / letters[1].total()
    figures = (
        f"{seconds[1] / seconds[0]:.2f}× as fast ({seconds[0] / pages:.1f} CPU-s against {seconds[1] / pages:.1f})"
    )
    yield Result(f"A scan page, of {pages}", f"{figures}; {same:.1%} of its letters")


def _scans(corpus: Path) -> Iterator[tuple[Path, int]]:
    """Yield the files named `*scan*.pdf` that have no text, each with its count of pages, up to `PAGES` in all."""
    left = PAGES
    for file in sorted(corpus.rglob("*scan*.pdf")):
        with pymupdf.open(file) as pdf:
            if not pdf.needs_pass and len(pdf) <= left and not any(page.get_text().strip() for page in pdf):
                left -= len(pdf)
                yield file, len(pdf)
