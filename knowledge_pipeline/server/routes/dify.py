"""Dify's external knowledge API, which has its own names for a search's keys and its own form of errors."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

from fastapi import Request
from pydantic import Field

from knowledge_pipeline.api import search, workspaces
from knowledge_pipeline.api.citations import passage
from knowledge_pipeline.api.filters import conditions_of, range_of
from knowledge_pipeline.api.tokens import Grant, check_access
from knowledge_pipeline.api.types import UPDATED_AT, Comparison, Condition, Range, Store, TagMatch
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.server.auth import Body, TheGrant, TheStore, guarded
from knowledge_pipeline.server.responses import DifyError
from knowledge_pipeline.server.routes.health import TIMED_AS_SEARCH

WORKSPACE = "workspace:"
TEXT_TESTS: dict[str, Literal["contains", "starts", "ends"]] = {
    "contains": "contains",
    "start with": "starts",
    "end with": "ends",
}
OPERATORS: dict[str, Comparison] = {"is": "=", "before": "<", "after": ">"}
# Four digits are a year, and six or eight that begin like one are a month or a day, such as 20240301.
UNIX_TIME = re.compile(r"(?!(?:[0-9]{4}|(?:19|20)[0-9]{4}(?:[0-9]{2})?)(?:\.[0-9]+)?$)-?[0-9]{1,13}(?:\.[0-9]+)?")
MILLISECONDS_FROM = 10**10  # as seconds, this would be in the year 2286
NEGATIONS = {"not contains": "contains", "is not": "is", "not in": "in", "≠": "=", "not empty": "empty"}


def _known(store: Store, grant: Grant, request: Request) -> None:
    if not request.headers.get("Authorization", "").lower().startswith("bearer "):
        raise DifyError(403, 1001, "the Authorization header must be `Bearer TOKEN`")
    if not (grant.is_owner or grant.tokens):
        raise DifyError(403, 1002, "the token is not valid; `kp token create` makes one")


known = guarded(_known, "", "Frameworks")
routers = (known,)


class RetrievalSetting(Body):
    top_k: int | None = Field(None, ge=1)
    score_threshold: float | None = Field(None, ge=0, le=1, description="The least `relevance`")


class TagCondition(Body):
    name: str | list[str] = Field(description="A tag, or several of which one must pass")
    comparison_operator: str
    value: str | int | float | list[str | int | float] | None = None


class MetadataCondition(Body):
    logical_operator: Literal["and", "or"] | None = "and"
    conditions: list[TagCondition] | None = Field(None, max_length=100)


class Retrieval(Body):
    knowledge_id: str = Field("", description=f"A library's name, or `{WORKSPACE}NAME`")
    query: str = ""
    retrieval_setting: RetrievalSetting = RetrievalSetting.model_validate({})
    metadata_condition: MetadataCondition | None = None


@known.post("/retrieval", dependencies=TIMED_AS_SEARCH)
def retrieve_for_dify(store: TheStore, grant: TheGrant, asked: Retrieval | None = None) -> dict[str, Any]:
    """Search for Dify. A record's `score` is its `relevance`, and its `metadata` has the citation."""
    if asked is None or not (asked.knowledge_id or asked.query):  # so Dify tests an endpoint when it is saved
        return {"records": []}
    name, is_workspace = asked.knowledge_id.removeprefix(WORKSPACE), asked.knowledge_id.startswith(WORKSPACE)
    try:
        workspaces.visible_workspace(store, name, grant) if is_workspace else check_access(store, grant, name, False)
    except NotFoundError as error:
        raise DifyError(404, 2001, error.message) from None
    question = search.Question(
        query=asked.query,
        top_k=asked.retrieval_setting.top_k,
        min_relevance=asked.retrieval_setting.score_threshold or None,
        any_of=_alternatives(asked.metadata_condition or MetadataCondition.model_validate({})),
    )
    hits = search.hits_as_json(search.search_scope(store, name, is_workspace, question, grant).hits)
    return {"records": [_record(*passage(hit)) for hit in hits if hit["content"]]}


def _record(text: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    metadata = {**metadata, "document_id": str(metadata["document_id"])}  # Dify's citations refuse a number
    return {"content": text, "score": metadata["relevance"], "title": metadata["document_name"], "metadata": metadata}


def _alternatives(given: MetadataCondition) -> list[list[Condition]]:
    groups = [
        [_condition(name, each) for name in ([each.name] if isinstance(each.name, str) else each.name)]
        for each in given.conditions or ()
    ]
    groups = [[each for group in groups for each in group]] if given.logical_operator == "or" else groups
    return list(filter(None, groups))


def _condition(name: str, given: TagCondition) -> Condition:
    operator = NEGATIONS.get(given.comparison_operator, given.comparison_operator)
    is_negated, value = operator != given.comparison_operator, given.value
    if operator == "empty":
        return replace(_match(name, ""), test="filled", is_negated=not is_negated)
    if operator == "in" and isinstance(value, str):
        value = [each.strip() for each in value.split(",") if each.strip()]
    if operator == "in" and value == []:  # as in Dify's own search, no document is in an empty list
        return replace(_match(name, ""), values=(), is_negated=is_negated)
    if value is None or value == []:
        raise UsageError(f"the operator {given.comparison_operator!r} needs a value")
    if operator in OPERATORS and _is_unix_time(value, operator):
        return _at_time(_match(name, "").key, OPERATORS[operator], Decimal(str(value)), is_negated)
    if isinstance(value, list):
        value = [int(each) if isinstance(each, float) and each.is_integer() else each for each in value]
    if operator in TEXT_TESTS:
        return replace(_match(name, value), test=TEXT_TESTS[operator], is_negated=is_negated)
    if operator == "=":  # between numbers, where `is` compares text
        return range_of(_match(name, "").key, "=", value, is_negated)
    (condition,) = conditions_of({name: {OPERATORS.get(operator, operator): value}})
    return replace(condition, is_negated=is_negated)


def _is_unix_time(value: object, operator: str) -> bool:
    """Dify's date picker sends a number, and a variable may hold its digits. With `is`, a string stays text."""
    return bool(UNIX_TIME.fullmatch(str(value))) and not (operator == "is" and isinstance(value, str))


def _at_time(key: str, comparison: Comparison, time: Decimal, is_negated: bool) -> Range:
    """The tag may be a date, or a Unix time in the same unit. `is` matches the whole day, in UTC."""
    seconds = time if abs(time) < MILLISECONDS_FROM else time / 1000  # a workflow's variable may count either
    start, length = datetime.fromtimestamp(int(seconds), UTC), timedelta(seconds=1)
    if comparison == "=":
        start, length = start.replace(hour=0, minute=0, second=0), timedelta(days=1)
    return Range(key, comparison, None if key == UPDATED_AT else time, (start, start + length), is_negated)


def _match(name: str, value: object) -> TagMatch:
    (condition,) = conditions_of({name: value})
    assert isinstance(condition, TagMatch)
    return condition
