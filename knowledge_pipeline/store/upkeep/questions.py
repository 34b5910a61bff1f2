"""Stores a library's test questions, with the documents that answer them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from knowledge_pipeline.store.caches.artefacts import key_of
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.readers import Groups, as_parameter
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column, jsonb, scalar


@dataclass(frozen=True, slots=True)
class QuestionRow:
    """A test question. `flag` says that one of its documents has changed or is no longer searchable."""

    id: int
    body: dict[str, Any]
    documents: list[str]
    flag: Literal["changed", "gone"] | None


def save(db: Db, library_id: int, body: Mapping[str, Any], documents: Sequence[DocumentRow]) -> int:
    """Add a question, or replace the one with this query and these documents."""
    key = key_of("question", body["query"], sorted(document.name_id for document in documents))
    query = """
        INSERT INTO kp.questions (library_id, key, body) VALUES (%s, %s, %s)
        ON CONFLICT (library_id, key) DO UPDATE SET body = excluded.body RETURNING id
    """
    question_id = int(scalar(db.execute(query, [library_id, key, jsonb(body)])))
    db.execute("DELETE FROM kp.question_documents WHERE question_id = %s", [question_id])
    rows = [(question_id, document.name_id, document.blob_sha) for document in documents]
    db.cursor().executemany("INSERT INTO kp.question_documents VALUES (%s, %s, %s)", rows)
    return question_id


def listed(db: Db, library_id: int, groups: Groups = None) -> list[QuestionRow]:
    """Return the questions whose documents the groups may all read. Only the operator sees those flagged `gone`."""
    query = """
        SELECT q.id, q.body, array_remove(array_agg(n.name ORDER BY n.name), NULL) AS documents,
            CASE WHEN count(d.id) < count(n.id) THEN 'gone' WHEN bool_or(d.blob_sha <> a.blob_sha) THEN 'changed' END
                AS flag
        FROM kp.questions q
        LEFT JOIN kp.question_documents a ON a.question_id = q.id
        LEFT JOIN kp.names n ON n.id = a.name_id
        LEFT JOIN kp.documents d ON d.name_id = a.name_id AND d.is_current
        WHERE q.library_id = %(library)s GROUP BY q.id
        HAVING %(groups)s::text[] IS NULL
            OR count(n.id) = count(d.id) FILTER (WHERE kp.may_read(d.readers, %(groups)s::text[]))
        ORDER BY q.id
    """
    return all_of(QuestionRow, db.execute(query, {"library": library_id, "groups": as_parameter(groups)}))


def rewrite(db: Db, question_id: int, body: Mapping[str, Any]) -> None:
    """Replace a question's text. Its key changes to match, unless another question already has that key."""
    names = column(db.execute("SELECT name_id FROM kp.question_documents WHERE question_id = %s", [question_id]))
    query = """
        UPDATE kp.questions q SET body = %(body)s, key = CASE WHEN EXISTS (
            SELECT FROM kp.questions WHERE library_id = q.library_id AND key = %(key)s AND id <> q.id
        ) THEN id::text ELSE %(key)s END WHERE id = %(id)s
    """
    db.execute(query, {"body": jsonb(body), "key": key_of("question", body["query"], sorted(names)), "id": question_id})


def remove(db: Db, ids: Sequence[int]) -> None:
    db.execute("DELETE FROM kp.questions WHERE id = ANY(%s)", [list(ids)])


def remove_about(db: Db, name_id: int) -> None:
    """Remove the questions about a name that is purged, since they may quote it."""
    remove(db, column(db.execute("SELECT question_id FROM kp.question_documents WHERE name_id = %s", [name_id])))


def follow_rename(db: Db, old_name_id: int, new_name_id: int) -> None:
    db.execute("UPDATE kp.question_documents SET name_id = %s WHERE name_id = %s", [new_name_id, old_name_id])


def sampled_documents(db: Db, library_id: int, count: int) -> list[int]:
    """Return a sample of the documents that have text and vectors. It stays stable as other documents come and go."""
    query = """
        SELECT id FROM kp.documents WHERE library_id = %s AND is_current AND (summary -> 'chunks')::integer > 0
          AND NOT recipe @> '{"kept": "keywords"}'
        ORDER BY md5(name) LIMIT %s
    """
    return column(db.execute(query, [library_id, count]))
