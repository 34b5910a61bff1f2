"""Dagster's Postgres storage, with pooled connections. No code imports it: any instance may name it in its YAML."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import dagster as dg
import sqlalchemy
from dagster_postgres.storage import DagsterPostgresStorage
from psycopg.conninfo import conninfo_to_dict

from knowledge_pipeline.settings import Settings, validated
from knowledge_pipeline.store.database import open_store
from knowledge_pipeline.store.queue.leases import advisory_lock

POOL_SIZE = 3  # storing one asset event holds up to three connections at once


class PooledPostgresStorage(DagsterPostgresStorage):
    """The stock storage opens a connection for every statement, which doubles the cost of a document's events."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {"settings": dg.Field(dg.Permissive(), description="Settings that the environment does not give.")}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> "PooledPostgresStorage":
        store = open_store(validated(Settings, config_value["settings"]))
        store.create()
        query = {key: str(value) for key, value in conninfo_to_dict(store.dagster_url).items()}
        url = sqlalchemy.URL.create("postgresql+psycopg2", query=query).render_as_string(hide_password=False)
        with store.transaction() as db:
            advisory_lock(db, "dagster_tables")  # the first process creates the tables
            storage = cls(url, inst_data=inst_data)
        engine = sqlalchemy.create_engine(
            url, isolation_level="AUTOCOMMIT", pool_size=POOL_SIZE, max_overflow=-1, pool_pre_ping=True
        )
        parts: list[Any] = [storage.event_log_storage, storage.run_storage, storage.schedule_storage]
        for part in parts:
            part._engine = engine
        events = parts[0]
        events.has_table = cache(events.has_table)  # it asks whether its tables exist for every event that it stores
        return storage
