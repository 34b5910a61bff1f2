"""Streams slow work as server-sent events: any number of `progress`, then one `result` or one `error`."""

import json
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import CancelledError
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectSendStream
from sse_starlette import EventSourceResponse, ServerSentEvent

from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.server.responses import UNEXPECTED

KEEP_ALIVE_SECONDS = 10  # well within the minute after which proxies drop a silent connection
Tell = Callable[[Mapping[str, Any]], None]
EVENTS: dict[int | str, dict[str, Any]] = {200: {"description": __doc__, "content": {"text/event-stream": {}}}}

log = logging.getLogger(__name__)


def event_stream(
    work: Callable[[Tell], Mapping[str, Any]], threads: anyio.CapacityLimiter, stop: Callable[[], None] | None
) -> EventSourceResponse:
    """Run `work` in one of `threads`. `stop` is called when the stream ends, as when its client disconnects."""
    send, receive = anyio.create_memory_object_stream[ServerSentEvent]()

    async def events() -> AsyncIterator[ServerSentEvent]:
        with receive:
            async for event in receive:
                yield event

    async def produce() -> None:
        with send:
            try:
                last = await anyio.to_thread.run_sync(_outcome, work, send, abandon_on_cancel=True, limiter=threads)
            finally:
                if stop:
                    stop()
            await send.send(last)

    return EventSourceResponse(events(), ping=KEEP_ALIVE_SECONDS, data_sender_callable=produce, sep="\n")


def _outcome(
    work: Callable[[Tell], Mapping[str, Any]], send: MemoryObjectSendStream[ServerSentEvent]
) -> ServerSentEvent:
    try:
        return _event("result", work(lambda facts: anyio.from_thread.run(send.send, _event("progress", facts))))
    except IngestError as error:
        return _event("error", as_json(error.fault))
    except (anyio.ClosedResourceError, anyio.BrokenResourceError, CancelledError):
        raise  # the client has gone, and nothing waits for this thread
    except Exception:
        log.exception("Unexpected error in an event stream")  # the status line has been sent already
        return _event("error", as_json(UNEXPECTED))


def _event(name: str, data: Mapping[str, Any]) -> ServerSentEvent:
    return ServerSentEvent(json.dumps(data, ensure_ascii=False), event=name, sep="\n")
