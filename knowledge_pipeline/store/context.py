"""Writes what search knows about a chunk beyond its own text: its page's row, and its document's identity."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from uuid import UUID

import numpy as np
from pgvector import HalfVector

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.vectors import Vector, with_vectors

MAX_TERM_COUNT = 2**15 - 1

PageChunk = tuple[UUID, Mapping[int, int], Vector]


class Field(IntEnum):
    """Where a term of a document's identity stands. The numbers are stored, and the surer fields come first."""

    LABEL = 1  # its name, its folders and its tags
    TITLE = 2  # its title and subject
    OPENING = 3  # its first lines


@dataclass(frozen=True, slots=True)
class Placing:
    """Where a chunk stands in its document. Chunks with the same `page_row` lend each other evidence."""

    page_row: int
    page_labels: Sequence[str | None] = ()
    is_minor: bool = False
    heading: Collection[int] = ()  # the terms of its section's title


@dataclass(frozen=True, slots=True)
class Context:
    """A document's identity, and a placing for each of its chunks."""

    identity: Mapping[Field, Collection[int]] = field(default_factory=dict)
    placings: Sequence[Placing] = ()


def clear(db: Db, generation_id: int, name_id: int) -> None:
    db.execute("DELETE FROM kp.page_rows WHERE generation_id = %s AND name_id = %s", [generation_id, name_id])
    db.execute("DELETE FROM kp.identity_terms WHERE generation_id = %s AND name_id = %s", [generation_id, name_id])


def add_identity(db: Db, generation_id: int, name_id: int, identity: Mapping[Field, Collection[int]]) -> None:
    rows = [(term, int(where)) for where, terms in identity.items() for term in terms]
    query = """
        INSERT INTO kp.identity_terms
        SELECT %s, term, %s, field FROM unnest(%b::bigint[], %b::smallint[]) AS given(term, field)
    """
    db.execute(query, [generation_id, name_id, [term for term, _ in rows], [where for _, where in rows]])


def relabel(db: Db, document_id: int, terms: Collection[int]) -> None:
    """Replace the terms of a document's name and tags, in each generation that holds its chunks."""
    query = "SELECT DISTINCT generation_id, name_id FROM kp.chunks WHERE document_id = %s"
    for row in db.execute(query, [document_id]).fetchall():
        query = "DELETE FROM kp.identity_terms WHERE generation_id = %s AND name_id = %s AND field = %s"
        db.execute(query, [row["generation_id"], row["name_id"], int(Field.LABEL)])
        add_identity(db, row["generation_id"], row["name_id"], {Field.LABEL: terms})


def add_pages(db: Db, generation_id: int, name_id: int, pages: Iterable[tuple[int, Sequence[PageChunk]]]) -> None:
    """Store a row for each page, given its number and the id, term counts and vector of each of its chunks."""
    with with_vectors(db).cursor().copy("COPY kp.page_rows FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["int8", "int8", "int4", "int4", "uuid[]", "int8[]", "int2[]", "halfvec"])
        for number, chunks in pages:
            counts: Counter[int] = Counter()
            for _, terms, _ in chunks:
                counts.update(terms)
            # A long chunk says more about its page than a scrap does. The mean is not scaled to unit length,
            # which would favour pages of many chunks: its product with a query is the mean of their cosines.
            weights = [np.sqrt(1 + sum(terms.values())) for _, terms, _ in chunks]
            embedding = HalfVector(np.average([vector for _, _, vector in chunks], axis=0, weights=weights))
            ids = [chunk_id for chunk_id, _, _ in chunks]
            copy.write_row((generation_id, name_id, number, counts.total(), ids, *term_arrays(counts), embedding))


def term_arrays(counts: Mapping[int, int]) -> tuple[list[int], list[int]]:
    """Return the term ids in order, since scoring looks a term up by bisection, and their counts."""
    terms = sorted(counts)
    return terms, [min(counts[term], MAX_TERM_COUNT) for term in terms]
