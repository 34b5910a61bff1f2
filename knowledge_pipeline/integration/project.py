"""The code location of `kp up --definitions`: a project's own definitions, plus the pipeline's if they lack them."""

import importlib
import sys
from pathlib import Path

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.integration import build_defs
from knowledge_pipeline.settings import load_settings


def _load(where: str | None, key_prefix: str) -> dg.Definitions:
    if not where:
        raise UsageError("this run is of a project's definitions; set KP_DEFINITIONS as it is for `kp up`")
    sys.path.insert(0, str(Path.cwd()))
    module = where
    if where.endswith(".py"):  # a file in a package is imported as a part of it, or its relative imports would fail
        file = Path(where).absolute()
        root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
        sys.path.insert(0, str(root))
        module = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    found = getattr(importlib.import_module(module), "defs", None)
    project = found() if callable(found) else found  # `@dg.definitions` makes a function
    if not isinstance(project, dg.Definitions):
        raise UsageError(f"{where} has no `defs`; give its `Definitions` that name")
    has_pipeline = any(key.endswith(Names().session) for key in project.resources or ())
    return project if has_pipeline else dg.Definitions.merge(project, build_defs(key_prefix))


defs = _load(load_settings().definitions, load_settings().key_prefix)
