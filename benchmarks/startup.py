"""Quick commands against the time that importing torch and Dagster takes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import HERE, Result, environment_of, kp, scratch_store, timed

COMMANDS = (("--help",), ("documents",), ("search", "--mode", "sparse", "hotel"), ("search", "hotel"))
ROUNDS = 3  # the quickest counts


def results(corpus: Path) -> Iterator[Result]:
    with scratch_store() as store:
        kp(store, "ingest", HERE.parent / "samples")
        importing = [sys.executable, "-c", "import torch, dagster; print('{}')"]
        baseline = min(timed(importing, environment_of(store), HERE).seconds for _ in range(ROUNDS))
        for command in COMMANDS:
            run = min((kp(store, *command) for _ in range(ROUNDS)), key=lambda run: run.seconds)
            imported = " and ".join(run.said["imported"]) or "neither"
            figures = f"{run.seconds:.2f} s against {baseline:.2f} s for the imports; imports {imported}"
            yield Result(f"`kp {' '.join(command)}`", figures, "Neither", not run.said["imported"])
