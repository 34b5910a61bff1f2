"""Opens the installation's store."""

from knowledge_pipeline.settings import Settings, validated
from knowledge_pipeline.store.database import Store, open_store


def store_at(**given: object) -> Store:
    """Return the store that the `KP_*` variables name. Settings that are given override them."""
    return open_store(validated(Settings, {key: value for key, value in given.items() if value}))


def database_url(store: Store, dagster: bool = False) -> str:
    """Return the URL of a running database. It is not migrated, so it can be dumped or restored into."""
    store.reach(create=True).close()
    return store.dagster_url if dagster else store.url
