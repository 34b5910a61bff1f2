"""Keeps converted models on disk, beside Hugging Face's cache of the models themselves."""

import hashlib
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from knowledge_pipeline.embedding.hardware import Placement
from knowledge_pipeline.embedding.layout import Layout
from knowledge_pipeline.embedding.network import Output
from knowledge_pipeline.inference import runtime

CONVERSION_VERSION = 4  # raise it when the same model would be converted to another graph
GRAPH_FILE = "graph.blob"
REFUSAL_FILE = "refusal.txt"  # stands in place of the graph, and says why the model has none
MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")


def converted(layout: Layout, output: Output, placement: Placement) -> Path | None:
    """Return the model's graph, which is made on first use. Return None if the model has to run in torch."""
    from filelock import FileLock
    from huggingface_hub.constants import HF_ASSETS_CACHE

    folder = Path(HF_ASSETS_CACHE, "knowledge-pipeline", _key(layout, output, placement))
    try:
        if not folder.exists():
            with FileLock(folder.with_suffix(".lock")):
                if not folder.exists():
                    _convert(layout, output, placement, folder)
    except OSError as error:
        _say(f"The model runs more slowly, since {folder.parent} cannot be written ({error}); set HF_ASSETS_CACHE.")
    return folder / GRAPH_FILE if (folder / GRAPH_FILE).exists() else None


def _key(layout: Layout, output: Output, placement: Placement) -> str:
    """A graph is checked and compiled on the processor that made it, so each kind of processor gets its own."""
    paths = sorted(path for path in layout.folder.rglob("*") if path.suffix in MODEL_FILES and path.is_file())
    files = [(str(path.relative_to(layout.folder)), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    processor = [runtime().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    facts = (CONVERSION_VERSION, runtime().get_versions("CPU")["CPU"].build_number, processor, files, output, placement)
    return hashlib.blake2b(repr(facts).encode(), digest_size=16).hexdigest()


def _convert(layout: Layout, output: Output, placement: Placement, folder: Path) -> None:
    """A child process does the work, so that this one never holds torch. A crash is not recorded as a refusal."""
    _say("Preparing the model for this processor; this happens once.")
    with TemporaryDirectory(dir=folder.parent) as scratch:
        (draft := Path(scratch, "graph")).mkdir()
        arguments = [str(layout.folder), output, placement.precision, placement.dtype, str(draft)]
        command = [sys.executable, "-P", "-m", f"{__package__}.conversion", *arguments]
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if child.returncode:
            cause = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
            _say(f"The model could not be prepared ({cause}); trying sentence-transformers.")
            return
        draft.rename(folder)
    if (refusal := folder / REFUSAL_FILE).exists():
        _say(f"The model will run in sentence-transformers, which is slower: {refusal.read_text()}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
