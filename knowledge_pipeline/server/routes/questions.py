"""The questions that a library is scored on."""

from typing import Annotated, Any

from fastapi import Body, Query

from knowledge_pipeline.api import questions
from knowledge_pipeline.api.questions import QuestionInfo
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import LibraryName, TheGrant, TheStore, guarded

writing = guarded(auth.writer, "/api/v1/kb/{kb_id}/questions", "Questions")
routers = (writing,)

EXAMPLE = {"query": "How many days of leave do I get?", "documents": ["handbook.pdf"], "pages": [14]}
Records = Annotated[
    list[dict[str, Any]] | dict[str, Any],
    Body(description="A question or a list of them, as in a file for `kp eval`", examples=[[EXAMPLE]]),
]


@writing.get("")
def list_questions(store: TheStore, grant: TheGrant, kb_id: LibraryName) -> list[QuestionInfo]:
    """List the questions whose documents the caller may read."""
    return questions.list_questions(store, kb_id, grant)


@writing.post("", status_code=201)
def add_questions(store: TheStore, grant: TheGrant, kb_id: LibraryName, records: Records) -> list[QuestionInfo]:
    """Add all of the questions or none. One with the query and the documents of a kept one replaces it."""
    given = questions.questions_in(store, records if isinstance(records, list) else [records])
    return questions.add_questions(store, kb_id, given, grant)


@writing.delete("", status_code=204)
def remove_questions(
    store: TheStore,
    grant: TheGrant,
    kb_id: LibraryName,
    ids: Annotated[list[int], Query(alias="id", description="A question's id. May repeat")],
) -> None:
    """Remove questions."""
    questions.remove_questions(store, kb_id, ids, grant)
