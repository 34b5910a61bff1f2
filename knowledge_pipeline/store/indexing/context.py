"""Writes what search knows about a chunk beyond its text: its position, and the terms that identify its document."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from psycopg import sql

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.indexing.generations import Generation


class Field(IntEnum):
    """The part of a document that an identifying term comes from. These numbers are stored, so never change them."""

    LABEL = 1  # its name, its folders and its tags
    TITLE = 2  # its title and subject
    OPENING = 3  # the names and numbers in its first lines, and their short forms
    YEAR = 4  # the year that it is about


@dataclass(frozen=True, slots=True)
class Placing:
    """Where a chunk stands in its document."""

    page_labels: Sequence[str | None] = ()
    is_minor: bool = False
    heading: Collection[int] = ()  # the terms of its section's title


@dataclass(frozen=True, slots=True)
class Context:
    """The terms that identify a document, and the position of each of its chunks."""

    identity: Mapping[Field, Collection[int]] = field(default_factory=dict)
    placings: Sequence[Placing] = ()


def clear(db: Db, generation_id: int, name_id: int) -> None:
    db.execute("DELETE FROM kp.identity_terms WHERE generation_id = %s AND name_id = %s", [generation_id, name_id])


def add_identity(db: Db, generation: Generation, name_id: int, identity: Mapping[Field, Collection[int]]) -> None:
    """Store each term with the number of the document's search rows that hold it."""
    rows = [(term, int(where)) for where, terms in identity.items() for term in terms]
    query = """
        INSERT INTO kp.identity_terms
        SELECT %(generation)s, term, %(name)s, field, coalesce(mentions, 0),
            (SELECT count(*) FROM {0} WHERE name_id = %(name)s)
        FROM unnest(%(terms)b::bigint[], %(fields)b::smallint[]) AS given(term, field) LEFT JOIN (
            SELECT unnest(term_ids) AS term, count(*) AS mentions FROM {0} WHERE name_id = %(name)s GROUP BY 1
        ) counted USING (term)
    """
    values = {"terms": [term for term, _ in rows], "fields": [where for _, where in rows], "name": name_id}
    db.execute(sql.SQL(query).format(generation.table), values | {"generation": generation.id}, prepare=False)


def relabel(db: Db, document_id: int, terms: Collection[int]) -> None:
    """Replace the terms of a document's name and tags, in each generation that holds its chunks."""
    query = "SELECT DISTINCT generation_id, name_id FROM kp.chunks WHERE document_id = %s"
    for row in db.execute(query, [document_id]).fetchall():
        generation = generations.get(db, row["generation_id"])
        if generation and generations.hold(db, generation):
            query = "DELETE FROM kp.identity_terms WHERE generation_id = %s AND name_id = %s AND field = %s"
            db.execute(query, [generation.id, row["name_id"], int(Field.LABEL)])
            add_identity(db, generation, row["name_id"], {Field.LABEL: terms})
