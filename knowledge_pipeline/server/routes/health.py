"""Routes for a load balancer and a monitor."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from knowledge_pipeline.api import metrics
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import TheStore, guarded

unguarded = APIRouter(tags=["Health"])
owning = guarded(auth.owner, "", "Health")
routers = (unguarded, owning)


@unguarded.get("/health")
async def health() -> dict[str, str]:
    """Report that the server is running. This needs no token."""
    return {"status": "ok"}


@unguarded.get("/ready")
def ready(store: TheStore) -> dict[str, str]:
    """Report that the store answers, or give 503. This needs no token, and so names no cause."""
    if not metrics.is_ready(store):
        raise IngestError(ErrorCode.STORAGE_UNAVAILABLE, "the store is unavailable", retryable=True)
    return {"status": "ok"}


@owning.get("/metrics", response_class=Response)
def read_metrics(store: TheStore) -> Response:
    """The backlog, failures, throughput and search latency, in Prometheus's format."""
    return Response(metrics.exposition(store), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _timed() -> AsyncIterator[None]:
    with metrics.SEARCH_SECONDS.time():
        yield


TIMED_AS_SEARCH = [Depends(_timed, scope="function")]
