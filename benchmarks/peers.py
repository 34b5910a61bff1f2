"""Installs the peers that we are compared with, each in an environment of its own."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import HERE

UV = Path(sys.executable).with_name("uv")
LLAMA_INDEX = "llama-index"
SHARED = ("torch", "transformers", "sentence-transformers", "pymupdf")  # both sides get the same release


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
