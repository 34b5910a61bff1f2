"""The CPU time of parsing a folder of PDF files, against running PyMuPDF's layout model on every page.

usage: python benchmarks/pdf_tables.py FOLDER [--every N]

The baseline is `find_tables(union=True, refine=True)` on every Nth page of the folder. Both run on one thread,
and neither is charged for loading its model. Files that cannot be parsed, such as locked ones, are left out.
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import onnxruntime
import pymupdf

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.pdf import reader
from knowledge_pipeline.parsing.pdf.tables.model import table_regions
from knowledge_pipeline.parsing.request import ParseRequest


def load_models() -> None:
    table_regions(pymupdf.open().new_page(), 0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with patch.object(onnxruntime, "SessionOptions", lambda: options):
        pymupdf.layout.activate()


def baseline_seconds(path: Path, number: int) -> float:
    with pymupdf.open(path) as pdf:
        start = time.process_time()
        for table in pdf[number].find_tables(union=True, refine=True) or ():
            table.extract()
        return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=30)
    arguments = parser.parse_args()
    load_models()
    pages: list[tuple[Path, int]] = []
    parsing = reparsing = 0.0
    with patch.object(reader, "table_regions", wraps=table_regions) as model:
        for path in sorted(arguments.folder.glob("*.pdf")):
            start = time.process_time()
            try:
                parsed = parse_file(path.name, ParseRequest(path))
            except IngestError:
                continue
            middle = time.process_time()
            parse_file(path.name, ParseRequest(path, layouts=parsed.layouts))
            parsing += middle - start
            reparsing += time.process_time() - middle
            pages += [(path, number) for number in range(len(parsed.pages))]
    sample = pages[:: arguments.every]
    baseline = sum(baseline_seconds(*page) for page in sample) / len(sample)
    print(f"{len(pages)} pages, {model.call_count} shown to the layout model; CPU ms per page:")
    print(f"  the layout model on every page ({len(sample)} sampled): {1000 * baseline:.0f}")
    print(f"  the whole parse: {1000 * parsing / len(pages):.0f}, or {parsing / len(pages) / baseline:.2f} of that")
    print(f"  the same with every layout reused: {1000 * reparsing / len(pages):.1f}")


if __name__ == "__main__":
    main()
