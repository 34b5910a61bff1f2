"""Stores small values for the Dagster definitions between runs, since not every Dagster instance can store them."""

from typing import Any

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import jsonb, scalar


def load(db: Db, name: str) -> Any:
    return scalar(db.execute("SELECT value FROM kp.dagster_state WHERE name = %s", [name]))


def save(db: Db, name: str, value: object) -> None:
    query = "INSERT INTO kp.dagster_state VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    db.execute(query, [name, jsonb(value)])
