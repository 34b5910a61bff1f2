"""CPU time and memory to parse each format at a usual size and at ten times that."""

import csv
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import MB
from knowledge_pipeline_tests.parsing.chm.files import chm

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


def write_pdf(path: Path, pages: int) -> None:
    import pymupdf

    with pymupdf.open() as pdf:
        for number in range(pages):
            text = "\n\n".join(f"{number}.{n} {SENTENCE * 5}" for n in range(7))
            pdf.new_page().insert_textbox((72, 72, 520, 770), text, fontsize=10)
        pdf.save(path)


def write_tiff(path: Path, frames: int) -> None:
    from PIL import Image, ImageDraw

    page = Image.new("1", (1_654, 2_339), 1)
    ImageDraw.Draw(page).multiline_text((150, 150), f"{SENTENCE}\n" * 40, font_size=40)
    page.save(path, save_all=True, append_images=[page] * (frames - 1), compression="group4")


def sections(count: int) -> list[tuple[str, str]]:
    return [(f"Section {number}", f"{number} {SENTENCE * 6}".strip()) for number in range(count)]


def html_of(*parts: tuple[str, str]) -> str:
    return "".join(f"<h2>{title}</h2><p>{text}</p>" for title, text in parts)


def write_txt(path: Path, count: int) -> None:
    path.write_text("\n\n".join(f"{title}\n\n{text}" for title, text in sections(count)))


def write_md(path: Path, count: int) -> None:
    path.write_text("\n\n".join(f"## {title}\n\n{text}" for title, text in sections(count)))


def write_html(path: Path, count: int) -> None:
    path.write_text(html_of(*sections(count)))


def write_json(path: Path, count: int) -> None:
    path.write_text(json.dumps([{"title": title, "text": text} for title, text in sections(count)]))


def write_chm(path: Path, count: int) -> None:
    path.write_bytes(chm({f"{number}.htm": html_of(part) for number, part in enumerate(sections(count))}))


CASES = (
    ("pdf", write_pdf, 100, "pages"),
    ("tiff", write_tiff, 20, "frames"),
    ("docx", write_docx, 3_000, "paragraphs"),
    ("xlsx", write_xlsx, 2_000, "rows of 10 cells"),
    ("csv", write_csv, 10_000, "rows of 10 cells"),
    ("pptx", write_pptx, 50, "slides"),
    ("txt", write_txt, 2_000, "sections"),
    ("md", write_md, 2_000, "sections"),
    ("html", write_html, 2_000, "sections"),
    ("json", write_json, 2_000, "records"),
    ("chm", write_chm, 200, "topics"),
)
MOST_GROWTH = 15  # ten, and room for noise; anything quadratic would show a hundred


def measure(path: Path) -> tuple[float, int]:
    """CPU-seconds once the parser has been imported, and the process's peak in MB."""
    request = ParseRequest(path)
    parse_file(path.name, ParseRequest(path.with_stem("warm-up")))
    start = time.process_time()
    parse_file(path.name, request)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1_024
    return time.process_time() - start, peak // MB


def results(corpus: Path) -> Iterator[Result]:
    # A fresh process for each task, so that peak memory is that task's own. A plain fork would inherit this one's.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([])
    with tempfile.TemporaryDirectory() as folder, processes.Pool(1, maxtasksperchild=1) as pool:
        for suffix, write, usual, unit in CASES:
            path, figures = Path(folder, f"sample.{suffix}"), []
            pool.apply(write, (path.with_stem("warm-up"), 2))
            for size in (usual, 10 * usual):
                pool.apply(write, (path, size))
                figures.append(pool.apply(measure, (path,)))
            (seconds, peak), (long_seconds, high_peak) = figures
            growth = long_seconds / seconds
            measured = f"{growth:.1f}× the CPU time ({seconds:.2f} s to {long_seconds:.2f}); {peak} MB to {high_peak}"
            met = max(growth, high_peak / peak) <= MOST_GROWTH
            yield Result(f"{suffix.upper()}, from {usual:,} {unit} to ten times that", measured, "In step", met)
