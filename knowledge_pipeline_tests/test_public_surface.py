"""Programs that were written against a release keep working, so its surface may grow but never shrink.

After adding to it on purpose, run this file with Python to write the snapshot again.
"""

import dataclasses
import inspect
from pathlib import Path

import typer

import knowledge_pipeline
from knowledge_pipeline.cli import build_app
from knowledge_pipeline.server import app as service
from knowledge_pipeline.settings import LibrarySettings, SearchSettings, Settings
from knowledge_pipeline.store.database import Store

SNAPSHOT = Path(__file__).with_name("public_surface.txt")


def parameters(name, function):
    yield f"python {name}"
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}: "
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.name != "self":
            yield f"python {name}({place}{parameter.name}{default})"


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
            yield from (f"command {path} {flag}" for flag in parameter.opts + parameter.secondary_opts)
    for path, methods in service.build_app(Store(Settings()), "secret").openapi()["paths"].items():
        yield from (f"route {method.upper()} {path}" for method in methods)
    yield from (f"variable KP_{name.upper()}" for name in Settings.model_fields)
    yield from (f"library {name}" for name in LibrarySettings.model_fields)
    yield from (f"workspace {name}" for name in SearchSettings.model_fields)
    defs = knowledge_pipeline.build_defs()
    yield from (f"asset {key.to_user_string()}" for key in defs.resolve_asset_graph().get_all_asset_keys())
    yield from (f"job {job.name}" for job in defs.resolve_all_job_defs() if not job.name.startswith("_"))


def test_the_public_surface_is_the_snapshot():
    released, present = set(SNAPSHOT.read_text(encoding="utf-8").splitlines()), set(surface())
    assert released - present == set(), "this breaks programs that were written against a release"
    assert present - released == set(), "this will have to be kept for ever; if that is meant, write the snapshot again"


def test_every_command_has_an_example_in_its_help():
    every = commands(typer.main.get_command(build_app()))
    assert [path for path, command in every if "Example" not in (command.epilog or "")] == []


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(set(surface()))), encoding="utf-8")
