"""The code location of `kp up --definitions`: a project's own definitions, with the pipeline's if they lack it."""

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
    folder, module = (Path(where).parent, Path(where).stem) if where.endswith(".py") else (Path(), where)
    sys.path.insert(0, str(folder.absolute()))
    found = getattr(importlib.import_module(module), "defs", None)
    project = found() if callable(found) else found  # `@dg.definitions` makes a function
    if not isinstance(project, dg.Definitions):
        raise UsageError(f"{where} has no `defs`; give its `Definitions` that name")
    has_pipeline = any(key.endswith(Names().session) for key in project.resources or ())
    return project if has_pipeline else dg.Definitions.merge(project, build_defs(key_prefix))


defs = _load(load_settings().definitions, load_settings().key_prefix)
