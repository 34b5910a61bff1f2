"""Manages generations. Each is a library's index under one embedding profile and tokenizer, in its own table."""

from contextlib import suppress
from dataclasses import dataclass, replace

from psycopg import sql
from psycopg.errors import LockNotAvailable, UndefinedTable

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import EmbeddingProfile
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column, first_of, jsonb, scalar

HNSW_MAX_HALF_DIMENSION = 4_000
MAX_DIMENSION = 16_000  # pgvector's types hold no more


@dataclass(frozen=True, slots=True)
class Hnsw:
    """How vectors are indexed. In `operand`, `{0}` stands for a vector and `{1}` for its dimension."""

    operand: sql.SQL
    operators: sql.SQL
    distance: sql.SQL
    oversampling: int  # a coarser index is asked for more rows, which are then scored exactly


HALF = Hnsw(sql.SQL("({0}::halfvec({1}))"), sql.SQL("halfvec_ip_ops"), sql.SQL("<#>"), 1)
BINARY = Hnsw(sql.SQL("(binary_quantize({0})::bit({1}))"), sql.SQL("bit_hamming_ops"), sql.SQL("<~>"), 8)


@dataclass(frozen=True, slots=True)
class Generation:
    """One index of a library. `late` means late chunking. It has no table while `dimension` is None."""

    id: int
    library_id: int
    key: str
    profile: EmbeddingProfile
    late: bool
    dimension: int | None
    row_count: int
    total_length: int

    @property
    def profile_key(self) -> str:
        return self.key.partition(":")[0]

    @property
    def table(self) -> sql.Identifier:
        return sql.Identifier("kp", f"search_{self.id}")

    @property
    def hnsw(self) -> Hnsw:
        return HALF if (self.dimension or 0) <= HNSW_MAX_HALF_DIMENSION else BINARY

    def indexed(self, vector: sql.Composable) -> sql.Composed:
        return self.hnsw.operand.format(vector, self.dimension)


def get(db: Db, generation_id: int | None) -> Generation | None:
    return first_of(Generation, db.execute("SELECT * FROM kp.generations WHERE id = %s", [generation_id]))


def of_library(db: Db, library_id: int) -> list[Generation]:
    return all_of(
        Generation, db.execute("SELECT * FROM kp.generations WHERE library_id = %s ORDER BY id", [library_id])
    )


def hold_all(db: Db) -> list[Generation]:
    """Return every generation. None of their tables can be dropped until the transaction ends."""
    every = all_of(Generation, db.execute("SELECT * FROM kp.generations ORDER BY id"))
    return [generation for generation in every if hold(db, generation)]


def hold(db: Db, generation: Generation) -> bool:
    """Keep a generation's table from being dropped. Return False if a switch of its library has dropped it already."""
    try:
        if generation.dimension:
            with db.transaction():
                db.execute(sql.SQL("LOCK TABLE {} IN ACCESS SHARE MODE").format(generation.table))
    except UndefinedTable:
        return False
    return True


def id_of(db: Db, library_id: int, key: str) -> int | None:
    query = "SELECT id FROM kp.generations WHERE library_id = %s AND key = %s"
    found: int | None = scalar(db.execute(query, [library_id, key]))
    return found


def create(db: Db, library_id: int, key: str, profile: EmbeddingProfile, late: bool) -> Generation:
    """Add a generation. The caller holds the library's exclusive lock."""
    query = "INSERT INTO kp.generations (library_id, key, profile, late) VALUES (%s, %s, %s, %s) RETURNING *"
    return all_of(Generation, db.execute(query, [library_id, key, jsonb(profile), late]))[0]


def create_table(db: Db, generation: Generation, dimension: int) -> Generation:
    if dimension > MAX_DIMENSION:
        reason = f"{generation.profile.model} gives {dimension} dimensions, and pgvector stores {MAX_DIMENSION}"
        raise IngestError(ErrorCode.EMBEDDING_FAILED, f"{reason}; set `dimensions` in the embedding profile")
    generation = replace(generation, dimension=dimension)
    statements = sql.SQL(
        """
        CREATE TABLE {table} (
            chunk_id uuid PRIMARY KEY,
            name_id bigint NOT NULL,
            length integer NOT NULL,
            chunk_type text NOT NULL,
            passage bytea NOT NULL,
            term_ids bigint[] NOT NULL,
            term_counts smallint[] NOT NULL,
            embedding halfvec({dimension}) NOT NULL,
            kind text
        ) WITH (toast_tuple_target = 8160);
        CREATE INDEX ON {table} (name_id);
        CREATE INDEX ON {table} (chunk_type);
        CREATE INDEX ON {table} (kind) WHERE kind IS NOT NULL;
        CREATE INDEX ON {table} USING gin (term_ids) WITH (gin_pending_list_limit = 512);
        CREATE INDEX ON {table} USING hnsw ({operand} {operators});
        UPDATE kp.generations SET dimension = {dimension} WHERE id = {id};
        """
    )
    names = {"operand": generation.indexed(sql.Identifier("embedding")), "operators": generation.hnsw.operators}
    db.execute(statements.format(table=generation.table, dimension=dimension, id=generation.id, **names))
    return generation


def drop(db: Db, generation: Generation) -> None:
    for table in ("chunks", "terms", "identity_terms"):
        query = sql.SQL("DELETE FROM {} WHERE generation_id = %s").format(sql.Identifier("kp", table))
        db.execute(query, [generation.id])
    db.execute("DELETE FROM kp.generations WHERE id = %s", [generation.id])
    if not _drop_unless_read(db, generation.table):
        db.execute(sql.SQL("DELETE FROM {}").format(generation.table))  # `drop_leftovers` drops the empty table later


def drop_leftovers(db: Db) -> None:
    """Drop the tables of generations that were removed while something read them."""
    query = """
        SELECT tablename FROM pg_tables WHERE schemaname = 'kp' AND tablename ~ '^search_[0-9]+$'
        AND tablename NOT IN (SELECT 'search_' || id FROM kp.generations)
    """
    for name in column(db.execute(query)):
        _drop_unless_read(db, sql.Identifier("kp", name))


def _drop_unless_read(db: Db, table: sql.Identifier) -> bool:
    """Drop a table unless it is in use.

    This never waits for the lock. `pg_dump` holds it for as long as it runs, and every search would queue behind us.
    """
    try:
        with suppress(UndefinedTable), db.transaction():
            db.execute(sql.SQL("LOCK TABLE {0} IN ACCESS EXCLUSIVE MODE NOWAIT; DROP TABLE {0}").format(table))
    except LockNotAvailable:
        return False
    return True


def save_profile(db: Db, generation_id: int | None, profile: EmbeddingProfile) -> None:
    db.execute("UPDATE kp.generations SET profile = %s WHERE id = %s", [jsonb(profile), generation_id])
