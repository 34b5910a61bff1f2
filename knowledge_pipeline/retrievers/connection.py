"""What the retrievers share: where to search, for whom and how, in this process or over HTTP."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, unquote

import anyio
import httpx
from pydantic import BaseModel, ConfigDict, Field, SecretStr, create_model, model_validator

from knowledge_pipeline.api.defaults import GROUPS_HEADER, NOTE_HEADER
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.search_options import OPTIONS

Hits = list[dict[str, Any]]
# Each framework has a name of its own for the number of hits.
_FIELDS: dict[str, Any] = {name: (hint, None) for name, (hint, _) in OPTIONS.items() if name != "top_k"}
if TYPE_CHECKING:
    _Options = BaseModel
else:
    _Options = create_model("Options", **_FIELDS)

log = logging.getLogger(__name__)


class Connection(_Options):
    """The options of both retrievers. They also take every search option but `top_k`.

    A passage's text is its parent if it has one, or else the hit between the neighbours that `context` asks for. Its
    metadata has the `citation`, the tags, the keys that name its document and place, and any `missing` words. Scan
    pages without text are left out.

    Attributes:
        library: The library to search.
        workspace: A workspace to search instead.
        url: The server's address. Without it the search runs in this process.
        token: A token for that server.
        timeout: Seconds to wait for the server.
        data_dir: As `KP_DATA_DIR`, for a search in this process.
        database_url: As `KP_DATABASE_URL`, for a search in this process.
        groups: The end user's groups. Without them a search in this process sees every document.
    """

    model_config = ConfigDict(extra="forbid")  # a misspelt `groups` must not show everything

    library: str | None = None
    workspace: str | None = None
    url: str | None = None
    token: SecretStr | None = None
    timeout: float = 120
    data_dir: Path | None = None
    database_url: str | None = Field(default=None, repr=False)
    groups: Sequence[str] | None = None

    @model_validator(mode="after")
    def _names_one_scope(self) -> Self:
        if (self.library is None) == (self.workspace is None):
            raise ValueError("give a library or a workspace")
        if (self.url is None) != (self.token is None):
            raise ValueError("give `url` and `token` together; with neither, the search runs in this process")
        return self

    def hits(self, query: str, top_k: int) -> Hits:
        if self.url is None:
            return self._own_hits(query, top_k)
        try:
            with httpx.Client(verify=_certificates()) as client:
                return _hits_of(client.post(**self._request(query, top_k)))
        except httpx.HTTPError as error:
            raise _unreachable(error) from error

    async def hits_async(self, query: str, top_k: int) -> Hits:
        if self.url is None:
            return await anyio.to_thread.run_sync(partial(self._own_hits, query, top_k))
        try:
            async with httpx.AsyncClient(verify=_certificates()) as client:
                return _hits_of(await client.post(**self._request(query, top_k)))
        except httpx.HTTPError as error:
            raise _unreachable(error) from error

    def _question(self, query: str, top_k: int) -> dict[str, Any]:
        return {"query": query, "top_k": top_k, **self.model_dump(include=set(_FIELDS), mode="json", exclude_none=True)}

    def _own_hits(self, query: str, top_k: int) -> Hits:
        from knowledge_pipeline.api.search import Question, hits_as_json, search_scope
        from knowledge_pipeline.api.store import store_at
        from knowledge_pipeline.api.tokens import OPERATOR

        store = store_at(data_dir=self.data_dir, database_url=self.database_url)
        question, grant = Question(**self._question(query, top_k)), OPERATOR.acting_for(self.groups)
        answer = search_scope(store, self.workspace or self.library or "", bool(self.workspace), question, grant)
        return _with_text(hits_as_json(answer.hits), answer.note)

    def _request(self, query: str, top_k: int) -> dict[str, Any]:
        assert self.url
        assert self.token
        kind, name = ("workspaces", self.workspace) if self.workspace else ("kb", self.library or "")
        headers = {"Authorization": f"Bearer {self.token.get_secret_value()}"}
        if self.groups is not None:
            headers[GROUPS_HEADER] = quote(",".join(self.groups), safe=",")
        url = f"{self.url.rstrip('/')}/api/v1/{kind}/{quote(name, safe='')}/search"
        return {"url": url, "headers": headers, "json": self._question(query, top_k), "timeout": self.timeout}


@cache
def _certificates() -> SSLContext:
    """Loading them takes longer than a search."""
    return httpx.create_ssl_context()


def _hits_of(reply: httpx.Response) -> Hits:
    if reply.is_success:
        return _with_text(reply.json(), unquote(reply.headers.get(NOTE_HEADER, "")))
    message, code = f"the service answered {reply.status_code}", ErrorCode.INVALID
    with suppress(ValueError, KeyError, TypeError):
        message = reply.json()["error"]["message"]
        code = ErrorCode(reply.json()["error"]["code"])
    raise IngestError(code, message, retryable=reply.is_server_error)


def _with_text(hits: Hits, note: str | None) -> Hits:
    """A scan page that only the visual model found has no text to give a language model."""
    if note:
        log.log(logging.WARNING if hits else logging.INFO, "%s", note)
    return [hit for hit in hits if hit["content"]]


def _unreachable(error: httpx.HTTPError) -> IngestError:
    reason = f"the service does not answer ({error or type(error).__name__}); is `kp up` running at that URL?"
    return IngestError(ErrorCode.STORAGE_UNAVAILABLE, reason, retryable=True)
