"""Encoding, reranking and parsing against the first release. The two take turns, so a drift in speed hits both."""

import os
import resource
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks import samples
from benchmarks.chunks import sample_chunks
from benchmarks.harness import HERE, KP, Result
from benchmarks.peers import first_release, working
from knowledge_pipeline.embedding.hardware import BFLOAT16_INSTRUCTIONS, Hardware

TURN_CHUNKS = 32
PARSING_TURNS = 4  # few, since each pays for the start of a process
RERANKED, RERANKINGS = 30, 4


def models(corpus: Path, chunks: int = 320) -> Iterator[Result]:
    import torch

    texts = sample_chunks(corpus, chunks)
    rivals = {"float32": (BFLOAT16_INSTRUCTIONS, 2.2)}
    if Hardware("cpu").place().dtype == torch.bfloat16:
        rivals["bfloat16"] = ((), 1.4)
    with ExitStack() as stack:
        sides = [stack.enter_context(working(release)) for release in (HERE.parent, *[first_release()] * len(rivals))]
        for side, hidden in zip(sides, [(), *(hidden for hidden, _ in rivals.values())], strict=True):
            side("use_one_thread", hidden_instructions=hidden)
            side("encode", texts=texts[:TURN_CHUNKS])
            side("score", query="warm up", texts=texts[:1])
        turns = [texts[start : start + TURN_CHUNKS] for start in range(0, len(texts), TURN_CHUNKS)]
        encoded = [[side("encode", texts=turn) for side in sides] for turn in turns]
        scored = [
            [side("score", query=turn[0][:60], texts=turn[:RERANKED]) for side in sides] for turn in turns[:RERANKINGS]
        ]
    tokens = sum(turn[0].value["tokens"] for turn in encoded)
    encoding, reranking = (np.sum([[side.cpu for side in turn] for turn in work], axis=0) for work in (encoded, scored))
    vectors = np.concatenate([[side.value["vectors"] for side in turn] for turn in encoded], axis=1)
    for place, (precision, (_, goal)) in enumerate(rivals.items(), 1):
        gain, cosine = encoding[place] / encoding[0], (vectors[0] * vectors[place]).sum(axis=1).min()
        rates = f"{tokens / encoding[0]:,.0f} tokens a CPU-second against {tokens / encoding[place]:,.0f}"
        figures = f"{gain:.2f}× as fast ({rates}); least cosine {cosine:.4f}"
        yield Result(f"Encoding, against {precision}", figures, f"{goal}×, 0.995", gain >= goal and cosine >= 0.995)
        ours, theirs = reranking[[0, place]] / RERANKINGS
        figures = f"{theirs / ours:.2f}× as fast ({ours:.1f} CPU-s against {theirs:.1f})"
        yield Result(f"Reranking {RERANKED} passages, against {precision}", figures, "2×", theirs >= 2 * ours)


def parsing(corpus: Path) -> Iterator[Result]:
    counts = samples.page_counts(corpus)
    files = [file for file in counts if file.suffix == ".pdf"]
    turns = [files[turn::PARSING_TURNS] for turn in range(min(PARSING_TURNS, len(files)))]
    ours, theirs = np.sum([[_parse(turn, release) for release in (HERE.parent, first_release())] for turn in turns], 0)
    work = f"`kp parse` without OCR, {len(files)} PDFs of {sum(map(counts.get, files)):,} pages"
    figures = f"{ours / theirs:.2f}× the CPU time ({ours:.0f} s against {theirs:.0f})"
    yield Result(work, figures, "1.15×", ours <= 1.15 * theirs)


def _parse(files: list[Path], release: Path) -> float:
    """Return the CPU-seconds of the command and all its processes."""
    command = [KP, "parse", *files, "--set", "ocr=false"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(release)}, stdout=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
