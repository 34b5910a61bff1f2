"""The environments that peers are installed in, apart from the project's own."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks.harness import HERE

UV = Path(sys.executable).with_name("uv")
FIRST_RELEASE = "f7f684d"


def python_of(peer: str) -> Path:
    return HERE.parent / ".venv" / "peers" / peer / "bin" / "python"


def install(peer: str, *arguments: object) -> None:
    """`arguments` are those of `uv pip install`."""
    python = python_of(peer)
    if not python.exists():
        subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *arguments], check=True)


def first_release() -> Path:
    """Return a folder with the first release's source, which runs in the project's own environment."""
    folder = HERE.parent / ".venv" / "peers" / FIRST_RELEASE
    if not folder.exists():
        archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=HERE.parent, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder
