"""What a Dagster project imports: `build_defs`, the resource, the IO manager and the Component."""

import importlib
import pkgutil
import warnings
from collections.abc import Mapping

import dagster as dg

from knowledge_pipeline.defs import assets, jobs, sensors
from knowledge_pipeline.defs.names import KeyPrefix, Names
from knowledge_pipeline.defs.session import session_resource
from knowledge_pipeline.integration.io_manager import io_manager_resource
from knowledge_pipeline.integration.resources import KnowledgeBase

warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)  # Dagster passes it when it copies a sensor


def build_defs(key_prefix: KeyPrefix = (), *, resource_overrides: Mapping[str, object] | None = None) -> dg.Definitions:
    """Return the pipeline's definitions, with `key_prefix` before every asset key, name and resource key.

    `resource_overrides` replaces resources by their keys without the prefix, such as `knowledge_base`.
    """
    names = Names.under(key_prefix)
    found = [each.name for p in (assets, sensors) for each in pkgutil.iter_modules(p.__path__, f"{p.__name__}.")]
    parts = [importlib.import_module(module).definitions(names) for module in (jobs.__name__, *found)]
    overrides = {names.of(key): resource for key, resource in (resource_overrides or {}).items()}
    resources = {
        names.knowledge_base: KnowledgeBase(),
        names.io_manager: io_manager_resource(names.knowledge_base),
        names.session: session_resource(names),
    }
    return dg.Definitions.merge(*parts, dg.Definitions(resources=resources | overrides))


def document_partitions(key_prefix: KeyPrefix = ()) -> dg.DynamicPartitionsDefinition:
    """Return the pipeline's partitions, one for each version of a document, for a user's own assets and checks."""
    return Names.under(key_prefix).partitions
