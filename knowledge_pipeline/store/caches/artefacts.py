"""Caches each stage's output as compressed JSON. Whatever is missing is computed again."""

import hashlib
import zlib

from pydantic_core import to_json

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import Record, adapter, scalar


def key_of(kind: str, *inputs: object) -> str:
    return hashlib.sha256(to_json([kind, *inputs])).hexdigest()[:32]


def exists(db: Db, key: str) -> bool:
    return bool(db.execute("SELECT FROM kp.artefacts WHERE key = %s", [key]).rowcount)


def load(db: Db, key: str, shape: type[Record]) -> Record | None:
    payload = load_bytes(db, key)
    return None if payload is None else adapter(shape).validate_json(payload)


def save(db: Db, key: str, kind: str, blob_sha: str, value: object) -> None:
    save_bytes(db, key, kind, blob_sha, to_json(value))


def load_bytes(db: Db, key: str) -> bytes | None:
    payload = scalar(db.execute("SELECT payload FROM kp.artefacts WHERE key = %s", [key], binary=True))
    return None if payload is None else zlib.decompress(payload)


def save_bytes(db: Db, key: str, kind: str, blob_sha: str, payload: bytes) -> None:
    """Store a payload, unless its blob has been purged in the meantime."""
    db.execute(
        """
        INSERT INTO kp.artefacts SELECT %s, %s, sha, %b FROM kp.blobs WHERE sha = %s FOR KEY SHARE
        ON CONFLICT (key) DO UPDATE SET payload = excluded.payload
        """,
        [key, kind, zlib.compress(payload), blob_sha],
    )
