"""The peak memory of `kp ingest` and its parser together, at one size and at ten times that."""

from collections.abc import Iterator
from pathlib import Path

import pymupdf

from benchmarks import samples
from benchmarks.harness import Result, kp, scratch_store

DISTINCT_PAGES = 20  # repeated, which spares the encoder's time but not the memory that the vectors take
MOST_GROWTH = 1.5


def results(corpus: Path) -> Iterator[Result]:
    counts = samples.page_counts(corpus)
    prose = max((file for file in counts if file.suffix == ".pdf" and counts[file] >= DISTINCT_PAGES), key=_density)

    def write_pdf(folder: Path, pages: int) -> None:
        samples.repeated(prose, folder / "book.pdf", pages, DISTINCT_PAGES)

    for unit, usual, write in (("pages", 200, write_pdf), ("documents", 100, _write_notes)):
        peaks = []
        for size in (usual, 10 * usual):
            with scratch_store() as store:
                folder = store.settings.data_dir / "files"
                folder.mkdir()
                write(folder, size)
                peaks.append(kp(store, "ingest", folder).peak_mb)
        growth = peaks[1] / peaks[0]
        figures = f"{growth:.2f}× ({peaks[1]:,} MB against {peaks[0]:,} MB)"
        yield Result(f"Peak memory, {10 * usual:,} {unit} against {usual}", figures, "1.5×", growth <= MOST_GROWTH)


def _density(file: Path) -> int:
    with pymupdf.open(file) as pdf:
        return sum(len(page.get_text()) for page in pdf.pages(0, DISTINCT_PAGES))


def _write_notes(folder: Path, count: int) -> None:
    for number in range(count):
        (folder / f"{number}.md").write_text(f"# Locker {number}\n\nLocker {number} belongs to the night shift.\n")
