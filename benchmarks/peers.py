"""What we are compared with: peers, each in an environment of its own, and the first release."""

import io
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import HERE

UV = Path(sys.executable).with_name("uv")
FIRST_RELEASE = "f7f684d"
LLAMA_INDEX = "llama-index"
SHARED = ("torch", "transformers", "sentence-transformers", "pymupdf")  # both sides get the same release


class Done(NamedTuple):
    seconds: float
    cpu: float
    value: Any


def python_of(peer: str) -> Path:
    return HERE.parent / ".venv" / "peers" / peer / "bin" / "python"


def install(peer: str, *arguments: object) -> None:
    """`arguments` are those of `uv pip install`."""
    python = python_of(peer)
    if not python.exists():
        subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *arguments], check=True)


def install_llama_index() -> None:
    requirements = ("--requirements", HERE / "peer-requirements.txt")
    install(LLAMA_INDEX, *requirements, "--no-deps", "--link-mode=copy")  # NLTK reads no hard-linked data
    install(LLAMA_INDEX, *requirements, *(f"{name}=={version(name)}" for name in SHARED))


def first_release() -> Path:
    """Return a folder with the first release's source, which runs in the project's own environment."""
    folder = HERE.parent / ".venv" / "peers" / FIRST_RELEASE
    if not folder.exists():
        archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=HERE.parent, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder


@contextmanager
def working(release: Path, environment: Mapping[str, str] = os.environ) -> Iterator[Callable[..., Done]]:
    """Yield a function that calls one of `timed_work.py`, in a process that runs the source in the folder `release`."""
    command, pipe = [sys.executable, "-P", HERE / "timed_work.py"], subprocess.PIPE
    environment = {**environment, "PYTHONPATH": str(release)}
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:

        def call(name: str, **arguments: object) -> Done:
            print(json.dumps([name, arguments]), file=process.stdin, flush=True)
            return Done(*json.loads(process.stdout.readline()))

        yield call
