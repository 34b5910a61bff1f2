"""Opens the installation's store."""

from knowledge_pipeline.api.running_server import running_server
from knowledge_pipeline.settings import Settings, validated
from knowledge_pipeline.store.database import Store, open_store


def store_at(**given: object) -> Store:
    """Return the store that the `KP_*` variables name. Settings that are given override them."""
    settings = validated(Settings, {key: value for key, value in given.items() if value})
    return linking_to((running_server(settings) or {}).get("service_url"), settings)


def linking_to(service_url: str | None, settings: Settings) -> Store:
    """Return the store, with links to the inspector at this URL unless `KP_SERVICE_URL` is set."""
    if service_url and "service_url" not in settings.model_fields_set:
        settings = settings.model_copy(update={"service_url": service_url})
    return open_store(settings)


def database_url(store: Store, dagster: bool = False) -> str:
    """Return the URL of a running database. It is not migrated, so it can be dumped or restored into."""
    store.reach(create=True).close()
    return store.dagster_url if dagster else store.url
