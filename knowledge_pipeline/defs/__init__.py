"""Assets, checks, jobs, sensors, schedules and resources: the only code that imports Dagster.

`build_defs` merges the result of `definitions(names)` from `jobs` and from each module in `assets` and `sensors`.
"""

import importlib
import pkgutil
from collections.abc import Mapping, Sequence

import dagster as dg

from knowledge_pipeline.defs import assets, sensors
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.resources import knowledge_base


def build_defs(
    key_prefix: str | Sequence[str] = (), *, resource_overrides: Mapping[str, object] | None = None
) -> dg.Definitions:
    """Return the pipeline's definitions. `key_prefix` keeps their names apart from another project's."""
    names = Names((key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix))
    found = [each.name for p in (assets, sensors) for each in pkgutil.iter_modules(p.__path__, f"{p.__name__}.")]
    parts = [importlib.import_module(module).definitions(names) for module in (f"{__name__}.jobs", *found)]
    resources = {"knowledge_base": knowledge_base(), **(resource_overrides or {})}
    return dg.Definitions.merge(*parts, dg.Definitions(resources=resources))
