"""The environments that peers are installed in, apart from the project's own."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import HERE

UV = Path(sys.executable).with_name("uv")


def python_of(peer: str) -> Path:
    return HERE.parent / ".venv" / "peers" / peer / "bin" / "python"


def install(peer: str, *arguments: object) -> None:
    """`arguments` are those of `uv pip install`."""
    python = python_of(peer)
    if not python.exists():
        subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *arguments], check=True)
