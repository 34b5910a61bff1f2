"""The peak memory of `kp ingest` and all its processes together, at one size and at ten times that."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pymupdf

from benchmarks import samples
from benchmarks.harness import Result, kp, scratch_store

DISTINCT_PAGES = 20  # repeated, which spares the encoder's time, and the 1.6 kB that a new chunk's vector takes
DISTINCT_ROWS = 200
FEW_DOCUMENTS = 300  # 100 are encoded without loading torch, which takes 500 MB
MOST_GROWTH = 1.5


def results(corpus: Path) -> Iterator[Result]:
    counts = samples.page_counts(corpus)
    prose = max((file for file in counts if file.suffix == ".pdf" and counts[file] >= DISTINCT_PAGES), key=_density)

    def write_pdf(folder: Path, pages: int) -> None:
        samples.repeated(prose, folder / "book.pdf", pages, DISTINCT_PAGES)

    yield from _growth({"pages": (200, write_pdf), "documents": (FEW_DOCUMENTS, _write_notes)})


def plain_files(corpus: Path) -> Iterator[Result]:
    yield from _growth({"MB of text": (5, _write_text), "MB of CSV": (5, _write_table)})


def _growth(inputs: Mapping[str, tuple[int, Callable[[Path, int], None]]]) -> Iterator[Result]:
    for unit, (usual, write) in inputs.items():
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


def _write_text(folder: Path, megabytes: int) -> None:
    sentence = "Pump {0} was checked in round {1} by the night shift, who found its seals tight and its oil clear. "
    text = "".join("".join(sentence.format(pump, n) for n in range(4)) + "\n\n" for pump in range(DISTINCT_ROWS))
    (folder / "log.txt").write_text(text * (megabytes * 10**6 // len(text)))


def _write_table(folder: Path, megabytes: int) -> None:
    """At 50 MB it is near the limits on both bytes and cells."""
    row = "{0},Pump {0},North hall,2024-03-{1:02},{2},seals tight and oil clear\n"
    text = "".join(row.format(n, n % 28 + 1, n * 37.5) for n in range(DISTINCT_ROWS))
    (folder / "log.csv").write_text("id,name,place,date,hours,state\n" + text * (megabytes * 10**6 // len(text)))
