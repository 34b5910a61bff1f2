"""The public resource, through which a user's assets, ops and sensors reach the knowledge base."""

import dagster as dg
from pydantic import Field

from knowledge_pipeline.settings import Settings, validated
from knowledge_pipeline.store.database import Store, open_store


class KnowledgeBase(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A knowledge base in Postgres. What is not given here is read from the `KP_*` variables."""

    data_dir: str | None = Field(default=None, description="The inbox, originals, exports and the private cluster.")
    database_url: str | None = Field(
        default=None, description="A Postgres server. Pass an `EnvVar`, since Dagster's UI shows a plain string."
    )
    blob_url: str | None = Field(default=None, description="An fsspec URL for originals, in place of the data folder.")
    service_url: str | None = Field(default=None, description="Where links in Dagster find the inspector.")

    @property
    def store(self) -> Store:
        given = {name: getattr(self, name) for name in KnowledgeBase.model_fields}
        store = open_store(validated(Settings, {name: value for name, value in given.items() if value}))
        store.create()  # the inbox's sensor may be the first to use it
        return store
