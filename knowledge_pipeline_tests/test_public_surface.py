"""A program that follows a release's manual keeps working, so the names that the manual shows must stay.

The snapshot lists those names and no others. Before a release, run this file with Python to add the new ones.
"""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import Unpack

import typer

import knowledge_pipeline
from knowledge_pipeline.cli import build_app
from knowledge_pipeline.search_options import OPTIONS, SearchOptions
from knowledge_pipeline.server import app as service
from knowledge_pipeline.settings import LibrarySettings, SearchSettings, Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline_tests.test_manual import PAGES

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
WORD = re.compile(r"-*\w[\w-]*")
# The manual does not spell these out: a line's kind, a result's class, path parameters, positions and defaults.
IMPLIED = re.compile(r"^python \w+\.|^\w+|\{\w+\}|\d+: \w+|=.*")


def parameters(name, function):
    yield f"python {name}"
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}: "
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.name != "self":
            # An argument that has gained a default can still be given.
            yield from {f"python {name}({place}{parameter.name}{each})" for each in (default, "")}
        if parameter.annotation == Unpack[SearchOptions]:
            defaults = dict.fromkeys(OPTIONS, ()) | SearchSettings().model_dump() | {"where": None}
            yield from (f"python {name}({key}{each})" for key in OPTIONS for each in (f"={defaults[key]!r}", ""))


def python_names():
    for name in knowledge_pipeline.__all__:
        value = getattr(knowledge_pipeline, name)
        if inspect.isfunction(value):
            yield from parameters(name, value)
            continue
        yield f"python {name}"
        if dataclasses.is_dataclass(value):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(value))
            continue
        for method, function in inspect.getmembers(value, inspect.isfunction):
            if not method.startswith("_") and method != "about":
                yield from parameters(f"{name}.{method}", function)


def commands(command, path="kp"):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{path} {name}")


def surface():
    yield from python_names()
    for path, command in commands(typer.main.get_command(build_app())):
        yield f"command {path}"
        for parameter in command.params:
            flags = parameter.opts + parameter.secondary_opts
            yield from (f"command {path} {flag}" for flag in flags if flag.startswith("-"))
    for path, methods in service.build_app(Store(Settings()), "secret").openapi()["paths"].items():
        yield from (f"route {method.upper()} {path}" for method in methods)
    yield from (f"variable KP_{name.upper()}" for name in Settings.model_fields)
    yield from (f"library {name}" for name in LibrarySettings.model_fields)
    yield from (f"workspace {name}" for name in SearchSettings.model_fields)
    defs = knowledge_pipeline.build_defs()
    yield from (f"asset {key.to_user_string()}" for key in defs.resolve_asset_graph().get_all_asset_keys())
    yield from (f"job {job.name}" for job in defs.resolve_all_job_defs() if not job.name.startswith("_"))


def documented(names):
    """Return the names whose every word appears as code in the user's manual."""
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "architecture.md")
    shown = set(WORD.findall(" ".join(re.findall(r"```.*?```|`[^`]*`", manual, re.DOTALL))))
    return {name for name in names if shown.issuperset(WORD.findall(IMPLIED.sub("", name)))}


def released():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def test_every_released_name_still_exists():
    assert released() - set(surface()) == set(), "this breaks programs that follow the manual of a release"


def test_the_snapshot_holds_only_names_that_the_manual_shows():
    assert released() - documented(released()) == set()


def test_every_command_has_an_example_in_its_help():
    every = commands(typer.main.get_command(build_app()))
    assert [path for path, command in every if "Example" not in (command.epilog or "")] == []


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(documented(surface()))), encoding="utf-8")
