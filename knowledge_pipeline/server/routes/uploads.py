"""The routes that upload files and chat logs."""

from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool

from knowledge_pipeline.api import ingest
from knowledge_pipeline.server import auth
from knowledge_pipeline.server.auth import LibraryName, TheGrant, TheStore, guarded
from knowledge_pipeline.server.multipart import FileField, received
from knowledge_pipeline.server.responses import Accepted, accepted

writing = guarded(auth.writer, "/api/v1/kb/{kb_id}", "Uploads", max_body_size=None)  # each file is counted instead
routers = (writing,)

FILES = FileField("files", most=20)
CHAT_LOG = FileField("file")


@writing.post("/documents", status_code=202, openapi_extra=FILES.openapi)
async def upload_documents(request: Request, store: TheStore, grant: TheGrant, kb_id: LibraryName) -> Accepted:
    """Each file is checked for its suffix (415), emptiness (422), size (413) and mismatched content (415).

    One refused file refuses the request, and nothing is stored.
    """
    async with received(request, FILES, store.settings, grant.groups_in(kb_id)) as uploads:
        return accepted(await run_in_threadpool(ingest.upload, store, kb_id, uploads))


@writing.post("/chats", status_code=202, openapi_extra=CHAT_LOG.openapi)
async def import_chat(
    request: Request,
    store: TheStore,
    grant: TheGrant,
    kb_id: LibraryName,
    replace: Annotated[bool, Query(description="Drop stored messages that this log lacks")] = False,
) -> Accepted:
    """Import a chat log in JSON, JSON Lines or CSV as documents of 50 messages, as `kp import-chat` does.

    A log that lacks messages which those documents hold is refused (409), unless `replace` is set.
    """
    async with received(request, CHAT_LOG, store.settings, grant.groups_in(kb_id)) as (log,):
        return accepted(await run_in_threadpool(ingest.import_chat, store, kb_id, log, replace))
