"""Prints the product's speed and memory as ratios from one run, with the hardware.

CORPUS is a folder with documents and a BEIR set somewhere below it. It takes about two hours on two cores.
"""

import argparse
import os
import platform
import re
from functools import partial
from pathlib import Path

import psutil

from benchmarks import (
    catalog,
    editions,
    encoder,
    features,
    ingest,
    memory,
    ocr,
    orchestration,
    reading,
    scaling,
    search,
    searchers,
    service,
    startup,
    throughput,
    whole_search,
)
from knowledge_pipeline.embedding.hardware import Hardware

PARTS = {
    "ingest": ingest.first_ingest,
    "edits": ingest.edits,
    "encoder": encoder.speed,
    "ndcg": encoder.quality,
    "reranker": encoder.reranker,
    "ocr": ocr.results,
    "throughput": throughput.results,
    "features": features.results,
    "orchestration": orchestration.results,
    "search": search.results,
    "whole-search": whole_search.results,
    "memory": memory.results,
    "scaling": scaling.results,
    "service": service.results,
    "searchers": searchers.results,
    "reading": reading.results,
    "startup": startup.results,
}
ON_REQUEST = {
    "catalog": catalog.results,
    "joins": editions.joins,
    "dating": editions.costs,
    "keys": catalog.keys,
    "listings": catalog.listings,
    "sweep": catalog.sweep,
    "million": partial(search.results, sizes=(1_000_000,), pages=0),  # half an hour, and 7 GB of disk
    "plain-files": memory.plain_files,  # half an hour
}
VERDICTS = {True: "met", False: "**missed**", None: ""}


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    processor, memory_gb = named[1] if named else platform.machine(), psutil.virtual_memory().total / 2**30
    return f"{processor}, {os.cpu_count()} cores, {memory_gb:.0f} GB, {Hardware('cpu').place().precision}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--only", nargs="+", choices=PARTS | ON_REQUEST, default=list(PARTS))
    arguments = parser.parse_args()
    print(f"{hardware()}\n\n| Work | Measured | Goal | |\n| --- | --- | --- | --- |", flush=True)
    for part in arguments.only:
        for result in (PARTS | ON_REQUEST)[part](arguments.corpus.resolve()):
            print(f"| {result.work} | {result.figures} | {result.goal} | {VERDICTS[result.met]} |", flush=True)


if __name__ == "__main__":
    main()
