"""Holds the SQL of the three search legs. Each returns scores by chunk id, best first, within one library."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import starmap
from uuid import UUID

from psycopg import sql

from knowledge_pipeline.store.caches.vectors import Vector, with_vectors
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.indexing.visual import half_vectors
from knowledge_pipeline.store.rows import scalar
from knowledge_pipeline.store.search.filters import Filter

Scores = dict[UUID, float]
# A row matches if, for any one of these alternatives, it has a term from each of the alternative's groups.
Holding = Sequence[Sequence[Sequence[int]]]
EXACT_ROWS = 5_000  # up to here an exact scan costs about what the graph does
FILTERED_ROWS = 50
MIN_EF_SEARCH, MAX_EF_SEARCH = 200, 1_000  # the upper one is pgvector's
RARE_ROWS = 100
ROWS_PER_CANDIDATE = 500  # in a larger graph the same number of candidates finds less
# This looks up how often a row has a term. The row's arrays `ids` and `counts` are sorted by id.
_TERM_COUNT = (
    "CASE WHEN ids[width_bucket({term}, ids)] = {term} THEN counts[width_bucket({term}, ids)] ELSE 0::int2 END"
)
TERM_COUNT = sql.SQL(_TERM_COUNT)


@dataclass(frozen=True, slots=True)
class Bm25:
    """A query's terms with their weights, IDF included, and the number of rows that hold each.

    A count is damped by `flat + per_length * length`.
    """

    weights: Mapping[int, float]
    frequencies: Mapping[int, int]
    flat: float
    per_length: float

    def without(self, terms: Collection[int]) -> "Bm25":
        return replace(self, weights={term: weight for term, weight in self.weights.items() if term not in terms})


@dataclass(frozen=True, slots=True)
class Rows:
    """The search rows of a generation that pass a filter. With `names`, only those of these documents."""

    generation: Generation
    filter: Filter = field(default_factory=Filter)
    names: Sequence[int] = ()

    def dense(self, db: Db, vector: Vector, limit: int) -> Scores:
        """Return the nearest rows.

        If the HNSW graph yields too few that pass the filter, fall back to an exact scan.
        """
        if self.generation.row_count > EXACT_ROWS and self._count(db, EXACT_ROWS + 1) > EXACT_ROWS:
            found = self._dense_by_graph(db, vector, limit)
            if len(found) == limit:
                return found
        return self.dense_exactly(db, vector, limit)

    def dense_exactly(self, db: Db, vector: Vector, limit: int) -> Scores:
        # The negation keeps the planner off the HNSW index.
        query = sql.SQL(
            """
            SELECT chunk_id, -(embedding <#> %(vector)b) AS score FROM {rows}
            ORDER BY score DESC, chunk_id LIMIT %(limit)s
            """
        )
        return self._scores(with_vectors(db), query, vector=vector, limit=limit)

    def sparse(self, db: Db, bm25: Bm25, limit: int, holding: Holding = ()) -> Scores:
        """Return the best rows by BM25. With `holding`, score only the rows that match it in the GIN index."""
        # `|| '{}'` unpacks each array once a row, not once a term.
        query = sql.SQL(
            """
            SELECT * FROM (
                SELECT chunk_id, {score} AS score FROM (
                    SELECT chunk_id, term_ids || '{{}}' AS ids, term_counts || '{{}}' AS counts,
                        %(flat)s + %(per_length)s * length AS damping
                    FROM {rows} AND ({holding}) OFFSET 0
                ) unpacked OFFSET 0
            ) scored WHERE score > 0 ORDER BY score DESC, chunk_id LIMIT %(limit)s
            """
        )
        parts = {
            "score": sql.SQL(" + ".join(["0", *starmap(_term_score, bm25.weights.items())])),
            "holding": sql.SQL(" OR ".join(map(_holds, holding)) or "true"),
        }
        with _by_index(db) if holding else nullcontext():
            return self._scores(db, query, parts, limit=limit, flat=bm25.flat, per_length=bm25.per_length)

    def frequencies(self, db: Db, terms: Collection[int]) -> dict[int, int]:
        """Count the rows that hold each term. A term that none holds is left out.

        The statistics cover hidden documents too, so a rare term is counted among the caller's own rows. Otherwise a
        score would tell whether a hidden document holds a name or a number.
        """
        query = "SELECT term_id, row_count FROM kp.terms WHERE generation_id = %s AND term_id = ANY(%b::bigint[])"
        found = {row["term_id"]: row["row_count"] for row in db.execute(query, [self.generation.id, list(terms)])}
        rare = [term for term, count in found.items() if count <= RARE_ROWS]
        if self.filter.groups is None or not rare:
            return found
        readable = Filter(groups=self.filter.groups)
        counted = sql.SQL(
            """
            SELECT term, count(*) AS rows
            FROM (SELECT name_id, term_ids FROM {} WHERE term_ids && %(rare)b::bigint[] OFFSET 0) holding,
                unnest(%(rare)b::bigint[]) AS term
            WHERE {} AND term = ANY(term_ids) GROUP BY term
            """
        ).format(self.generation.table, readable.on_documents())
        with _by_index(db):
            rows = db.execute(counted, readable.parameters(self.generation.library_id) | {"rare": rare}, prepare=False)
            own = {row["term"]: row["rows"] for row in rows}
        return {term: count for term, count in found.items() if count > RARE_ROWS} | own

    def _dense_by_graph(self, db: Db, vector: Vector, limit: int) -> Scores:
        generation = self.generation
        # Under a filter, the first rows that pass are often not the nearest ones.
        asked = (limit if self._is_whole else max(limit, FILTERED_ROWS)) * generation.hnsw.oversampling
        query = sql.SQL(
            """
            SELECT chunk_id, -(embedding <#> %(vector)b) AS score
            FROM (SELECT chunk_id, embedding FROM {rows} ORDER BY {stored} {distance} {sought} LIMIT %(asked)s) near
            ORDER BY score DESC, chunk_id LIMIT %(limit)s
            """
        )
        parts = {
            "stored": generation.indexed(sql.Identifier("embedding")),
            "distance": generation.hnsw.distance,
            "sought": generation.indexed(sql.SQL("%(vector)b")),
        }
        db.execute(
            "SELECT set_config('hnsw.ef_search', %s, true), set_config('hnsw.iterative_scan', 'relaxed_order', true)",
            [str(min(max(asked, MIN_EF_SEARCH, generation.row_count // ROWS_PER_CANDIDATE), MAX_EF_SEARCH))],
        )
        with _by_index(db):
            return self._scores(with_vectors(db), query, parts, vector=vector, asked=asked, limit=limit)

    @property
    def _is_whole(self) -> bool:
        return self.filter == Filter() and not self.names

    def _count(self, db: Db, at_most: int) -> int:
        if self._is_whole:
            return min(self.generation.row_count, at_most)
        query = sql.SQL("SELECT count(*) FROM (SELECT FROM {} LIMIT %(limit)s) few").format(self._rows())
        return int(scalar(db.execute(query, self.filter.parameters(self.generation.library_id) | {"limit": at_most})))

    def _rows(self) -> sql.Composed:
        conditions = [self.filter.on_chunks()]
        if self.names:
            conditions.append(sql.SQL("name_id = ANY({}::bigint[])").format(list(self.names)))
        return sql.SQL("{} WHERE {}").format(self.generation.table, sql.SQL(" AND ").join(conditions))

    def _scores(
        self,
        db: Db,
        query: sql.SQL,
        parts: Mapping[str, sql.Composable] | None = None,
        **values: object,
    ) -> Scores:
        values |= self.filter.parameters(self.generation.library_id)
        # Never prepared: the best plan depends on the terms and the filter.
        rows = db.execute(query.format(rows=self._rows(), **parts or {}), values, prepare=False, binary=True)
        return {row["chunk_id"]: row["score"] for row in rows}


def visual_shortlist(db: Db, library_id: int, model: str, query: Vector, keep: Filter, limit: int) -> list[UUID]:
    """Return the best scan pages by MaxSim over their few pooled vectors."""
    if not keep.allows_scans:
        return []
    statement = sql.SQL(
        """
        SELECT id FROM (
            SELECT id, pooled || '{{}}' AS centres
            FROM kp.visual_pages JOIN kp.page_vectors USING (blob_sha, model, page)
            WHERE {conditions} OFFSET 0
        ) unpacked
        ORDER BY (
            SELECT sum((SELECT min(centre <#> token) FROM (SELECT unnest(centres) AS centre) each_centre))
            FROM unnest(%(tokens)b) AS token
        ), id LIMIT %(limit)s
        """
    )
    conditions = [sql.SQL("library_id = %(library_id)s AND model = %(model)s"), keep.on_documents()]
    values = keep.parameters(library_id) | {"model": model, "tokens": half_vectors(query), "limit": limit}
    rows = with_vectors(db).execute(statement.format(conditions=sql.SQL(" AND ").join(conditions)), values)
    return [row["id"] for row in rows]


@contextmanager
def _by_index(db: Db) -> Iterator[None]:
    """Force an index scan, since the planner underestimates the cost of `&&` and of distances between long vectors."""
    db.execute("SET LOCAL enable_seqscan = off")
    yield
    db.execute("SET LOCAL enable_seqscan TO DEFAULT")


def _term_score(term: int, weight: float) -> str:
    """Return the SQL for one term's BM25 score. The values are numbers, so inlining them is safe, and it is faster."""
    count = _TERM_COUNT.format(term=f"({term:d})::bigint")
    return f"{float(weight)!r}::float8 * (1 - damping / (damping + {count}))"


def _holds(groups: Sequence[Sequence[int]]) -> str:
    listed = (",".join(f"{term:d}" for term in group) for group in groups)
    return " AND ".join(f"term_ids && '{{{terms}}}'::bigint[]" for terms in listed)
