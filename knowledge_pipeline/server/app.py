"""The HTTP application: the routes, the inspector's files, and the headers that keep a browser safe with them."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import anyio
from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knowledge_pipeline.api.staged_uploads import discard_expired
from knowledge_pipeline.api.types import Store
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.server.parameters import refuse_unknown_parameters
from knowledge_pipeline.server.responses import handle_errors
from knowledge_pipeline.server.routes import (
    agents,
    contents,
    dify,
    documents,
    health,
    libraries,
    pages,
    questions,
    reports,
    search,
    uploads,
    workspaces,
)
from knowledge_pipeline.server.throttling import RateLimit

ROUTES = (libraries, uploads, documents, pages, search, workspaces, contents, questions, reports, agents, dify, health)
STATIC = Path(__file__).with_name("static")
EXPIRY_CHECK_SECONDS = 600
ANALYSES_AT_ONCE = 8
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}

log = logging.getLogger(__name__)


def build_app(store: Store, owner_secret: str) -> FastAPI:
    app = FastAPI(
        title="knowledge-pipeline",
        summary="Upload documents, follow their progress, and search them with citations.",
        version=version("knowledge-pipeline"),
        lifespan=_expiring_uploads,
        generate_unique_id_function=lambda route: route.name,
        # Swagger UI and ReDoc would run scripts from a CDN on the origin that holds the owner's secret.
        docs_url=None,
        redoc_url=None,
    )
    app.state.store = store
    app.state.owner_secret = owner_secret
    app.state.rate_limit = RateLimit(store.settings.rate_limit)
    # Slow work has its own thread limits, so that it cannot use up the threads that answer other requests.
    app.state.drawing = anyio.CapacityLimiter(1)
    app.state.analysing = anyio.CapacityLimiter(ANALYSES_AT_ONCE)
    handle_errors(app)
    app.add_middleware(_with_headers)
    for module in ROUTES:
        for router in module.routers:
            app.include_router(router, dependencies=[Depends(refuse_unknown_parameters)])

    @app.get("/", include_in_schema=False)
    async def inspector() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(STATIC / "reference.html")

    app.mount("/static", StaticFiles(directory=STATIC))
    return app


@asynccontextmanager
async def _expiring_uploads(app: FastAPI) -> AsyncIterator[None]:
    """Delete expired uploads from time to time. They are refused from the moment that they expire."""

    async def expire() -> None:
        while True:
            try:
                await anyio.to_thread.run_sync(discard_expired, app.state.store)
            except IngestError as error:
                log.warning("Could not delete expired uploads: %s", error.message)
            await anyio.sleep(EXPIRY_CHECK_SECONDS)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(expire)
        yield
        tasks.cancel_scope.cancel()


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await app(scope, receive, send_with_headers)

    return answer
