"""The Component, by which a `dg` project adds the pipeline with a few lines of YAML."""

from pathlib import Path

import dagster as dg
from pydantic import BaseModel, Field

from knowledge_pipeline.integration import build_defs
from knowledge_pipeline.integration.resources import KnowledgeBase


class ScaffoldParams(BaseModel):
    key_prefix: str | None = Field(default=None, description="By default, the name of the component's folder.")


class PipelineScaffolder(dg.Scaffolder[ScaffoldParams]):
    @classmethod
    def get_scaffold_params(cls) -> type[ScaffoldParams]:
        return ScaffoldParams

    def scaffold(self, request: dg.ScaffoldRequest[ScaffoldParams]) -> None:
        folder = request.target_path.parent if request.append else request.target_path
        given = request.params.key_prefix
        dg.scaffold_component(request, {"key_prefix": folder.name if given is None else given})


@dg.scaffold_with(PipelineScaffolder)
class KnowledgePipelineComponent(dg.Component, dg.Model, dg.Resolvable):
    """Turn documents into a searchable, citable knowledge base in Postgres.

    Adds the pipeline's assets, checks, jobs, sensors and resources. What is not given here is read from the `KP_*`
    variables. Each instance of the component needs a prefix and a store of its own.
    """

    key_prefix: str = Field(default="", description="Put before every asset key, name and resource key.")
    data_dir: str | None = Field(
        default=None, description="The inbox, originals, exports and private cluster. Relative to the project's root."
    )
    # By name, because Dagster's UI would show the value of a `{{ env.NAME }}` template, password included.
    database_url_env: str | None = Field(
        default=None, description="The variable that holds the URL of a Postgres server."
    )
    blob_url: str | None = Field(default=None, description="An fsspec URL for originals, in place of the data folder.")
    service_url: str | None = Field(default=None, description="Where links in Dagster find the inspector.")

    @classmethod
    def get_spec(cls) -> dg.ComponentTypeSpec:
        return dg.ComponentTypeSpec(tags=["documents", "search", "postgres"])

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        knowledge_base = KnowledgeBase(
            data_dir=self.data_dir and str(context.project_root / Path(self.data_dir).expanduser()),
            database_url=dg.EnvVar(self.database_url_env) if self.database_url_env else None,
            blob_url=self.blob_url,
            service_url=self.service_url,
        )
        return build_defs(self.key_prefix, resource_overrides={"knowledge_base": knowledge_base})
