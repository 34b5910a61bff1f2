"""Keeps one client from exhausting the server: a rate limit for each token, and an end to connections that stall."""

import asyncio
import math
import time
from collections.abc import Sequence

from fastapi import HTTPException
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_SECONDS = 30.0


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._limit = RateLimitItemPerMinute(per_minute)
        self._counts = FixedWindowRateLimiter(MemoryStorage())

    def count(self, token_ids: Sequence[int]) -> None:
        """Count a request against each of its tokens, and refuse it if one is over the limit."""
        for key in map(str, token_ids):
            if not self._counts.hit(self._limit, key):
                wait = math.ceil(self._counts.get_window_stats(self._limit, key).reset_time - time.time())
                reason = f"the token is over {self._limit.amount} requests a minute; wait, or raise KP_RATE_LIMIT"
                raise HTTPException(429, reason, {"Retry-After": str(max(wait, 1))})


class TimeoutProtocol(HttpToolsProtocol):
    """Closes a connection whose headers take too long, or whose body stops. Uvicorn alone would wait for ever."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._last_activity = self.loop.time()
        self._watch()

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._last_activity = self.loop.time()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._last_activity = self.loop.time()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _watch(self) -> None:
        cycle = self.cycle
        is_our_turn = cycle and not cycle.response_complete and (not cycle.more_body or self.flow.read_paused)
        if is_our_turn:
            self._last_activity = self.loop.time()
        elif self.loop.time() - self._last_activity > STALL_SECONDS:
            self.transport.close()
        self._timer: asyncio.TimerHandle = self.loop.call_later(STALL_SECONDS / 5, self._watch)
