"""Assets, checks, jobs, sensors, schedules and resources: the only code that imports Dagster.

A module here that has a function `definitions(names)` is part of `build_defs`.
"""

import importlib
import pkgutil
from collections.abc import Mapping, Sequence

import dagster as dg

from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.resources import knowledge_base


def build_defs(
    key_prefix: str | Sequence[str] = (), *, resource_overrides: Mapping[str, object] | None = None
) -> dg.Definitions:
    """The pipeline's definitions. With `key_prefix`, none of their names clashes with another project's."""
    names = Names((key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix))
    modules = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    parts = [module.definitions(names) for module in modules if hasattr(module, "definitions")]
    resources = {"knowledge_base": knowledge_base(), **(resource_overrides or {})}
    return dg.Definitions.merge(*parts, dg.Definitions(resources=resources))
