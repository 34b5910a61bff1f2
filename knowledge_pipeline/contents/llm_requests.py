"""Asks an LLM for a list of sections within a time limit, and validates its reply."""

import json
import re
import time
from collections.abc import Sequence
from concurrent import futures
from functools import partial
from typing import Any

from knowledge_pipeline.background import in_background
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.parsing.characters import letters_of

MAX_WAIT_SECONDS = 900.0
POLL_SECONDS = 0.1
TEMPERATURE = 0.2
TOKENS_PER_ROW = 30  # each row of a reply needs this many tokens besides its title
MAX_REPLY_TOKENS = 8_192  # the most that many endpoints allow
CHUNK_TYPES = ("front_matter", "overview", "concept", "rule", "procedure", "reference", "example", "appendix")


class BadReplyError(IngestError):
    def __init__(self, fault_of_reply: str) -> None:
        reason = f"the LLM's reply {fault_of_reply}; try again, use a stronger model, or write the sections by hand"
        super().__init__(ErrorCode.LLM_FAILED, reason, retryable=True)
        self.fault_of_reply = fault_of_reply


def ask_for_rows(llm: Llm, system: str, user: str, reply_tokens: int, deadline: float) -> list[dict[str, Any]]:
    """Ask the LLM, and give up at the deadline. The client's own timeout covers only one read of one attempt."""
    wait = max(deadline - time.monotonic(), 0.001)
    max_tokens = min(reply_tokens + 4 * TOKENS_PER_ROW, MAX_REPLY_TOKENS)
    reply = in_background(partial(llm.ask, system, user, temperature=TEMPERATURE, max_tokens=max_tokens, timeout=wait))
    while not futures.wait([reply], POLL_SECONDS).done:
        if llm.abandoned.is_set() or time.monotonic() > deadline:
            llm.abandoned.set()
            reason = "the LLM did not finish within the time limit; try a faster model, or fewer pages"
            raise IngestError(ErrorCode.LLM_FAILED, reason, retryable=True)
    return _rows(reply.result())


def _rows(reply: str) -> list[dict[str, Any]]:
    """Return the reply's list of sections. Models often put words or a code fence around their JSON."""
    start = re.search(r"\{|\[\s*\{", reply)
    try:
        value = json.JSONDecoder().raw_decode(reply, start.start())[0] if start else None
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict) and str(value.get("is_toc")).lower() == "false":
        reason = "the LLM says that this is not a table of contents; choose the pages that hold it"
        raise IngestError(ErrorCode.INVALID, reason)
    rows = value.get("sections") if isinstance(value, dict) else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise BadReplyError("is not the JSON that was asked for")
    return rows


def number_in(row: dict[str, Any], key: str) -> int:
    if not re.fullmatch(r"\d{1,6}", str(row.get(key))):
        raise BadReplyError(f"has a section whose `{key}` is not a number")
    return int(row[key])


def chunk_type_in(row: dict[str, Any], chunk_types: Sequence[str]) -> str | None:
    answer = row.get("chunk_type")
    known = {letters_of(name): name for name in chunk_types}
    if answer and letters_of(str(answer)) not in known:
        raise BadReplyError("has a type that was not offered")
    return known[letters_of(str(answer))] if answer else None
