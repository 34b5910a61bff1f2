"""CPU time and memory to parse DOCX, XLSX, CSV and PPTX files at a usual size and at ten times that."""

import csv
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest

SENTENCE = "The harbour master posts the tide tables at the lock each week. "


def table_rows(count: int) -> list[list[object]]:
    return [list("ABCDEFGHIJ"), *([f"item {row}"] * 4 + [row * 1.5] * 6 for row in range(count))]


def write_docx(path: Path, paragraphs: int) -> None:
    import docx

    document = docx.Document()
    last = document.add_paragraph()
    for number in range(paragraphs):
        last.insert_paragraph_before(f"{number} {SENTENCE * 3}").add_run(SENTENCE).bold = True
    document.save(str(path))


def write_xlsx(path: Path, rows: int) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in table_rows(rows):
        sheet.append(row)
    book.save(path)


def write_csv(path: Path, rows: int) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(table_rows(rows))


def write_pptx(path: Path, slides: int) -> None:
    import pptx

    deck = pptx.Presentation()
    for number in range(slides):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = f"Slide {number}"
        slide.placeholders[1].text = "\n".join([SENTENCE] * 6)
    deck.save(str(path))


CASES = (
    ("docx", write_docx, 3_000, "paragraphs"),
    ("xlsx", write_xlsx, 2_000, "rows of 10 cells"),
    ("csv", write_csv, 10_000, "rows of 10 cells"),
    ("pptx", write_pptx, 50, "slides"),
)


def measure(path: Path) -> str:
    start = time.process_time()
    parse_file(path.name, ParseRequest(path))
    return f"{time.process_time() - start:.2f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB"


def main() -> None:
    # A fresh process for each task, so that peak memory is that task's own.
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for suffix, write, usual, unit in CASES:
            path = Path(folder, f"sample.{suffix}")
            figures = []
            for size in (usual, 10 * usual):
                pool.apply(write, (path, size))
                figures.append(pool.apply(measure, (path,)))
            print(f"| {suffix.upper()} | {usual:,} {unit} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
