"""Plug-in packages for tests. Each lies in a folder of its own, so that no other test sees it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from knowledge_pipeline import entry_points
from knowledge_pipeline.parsing.worker import worker_for

EXAMPLE = Path(__file__).parents[1] / "examples" / "kp-subtitles"
SUBTITLES = (
    "1\n00:00:01,000 --> 00:00:04,000\nPilots board at the <i>outer</i> buoy.\n\n"
    "2\n00:01:05,000 --> 00:01:08,000\nTugs wait inside\nthe breakwater.\n\n"
    "3\n00:01:09,000 --> 00:01:12,000\nThe harbour shuts in fog.\n"
)


@pytest.fixture(scope="session")
def subtitles_plugin(tmp_path_factory):
    """A folder for PYTHONPATH, into which pip has installed the example package."""
    folder = tmp_path_factory.mktemp("subtitles")
    source = shutil.copytree(EXAMPLE, folder / "source")  # a build leaves files beside its source
    options = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder / "site")
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return folder / "site"


@pytest.fixture
def use_plugins(monkeypatch):
    """A function that makes this process and its children see the plug-ins in one folder, or none."""
    path, variable = list(sys.path), os.environ.get("PYTHONPATH")
    monkeypatch.syspath_prepend(path[0])  # from here on, it is monkeypatch that restores the path

    def forget():
        entry_points.installed.cache_clear()
        worker_for("parsing").stop()

    def use(folder=None):
        folders = [str(folder)] if folder else []
        sys.path[:] = folders + path
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [*folders, variable])))
        forget()

    yield use
    forget()


def plugin_package(folder, name, source, version="1.0", parser=None, chunker=None):
    """Write a one-module package as an installer leaves it. Its function `run` is the named parser or chunker."""
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    groups = {"parsers": parser, "chunkers": chunker}
    declared = (f"[knowledge_pipeline.{group}]\n{key} = {name}:run\n" for group, key in groups.items() if key)
    (info / "entry_points.txt").write_text("".join(declared))
    (folder / f"{name}.py").write_text(f"from knowledge_pipeline.plugins import *\n{source}\n")
    sys.modules.pop(name, None)
    return folder
