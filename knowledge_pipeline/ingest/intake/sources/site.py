"""Lists and reads the files that a web site's index pages link to."""

import time
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from knowledge_pipeline.ingest.intake.sources.listing import Cursor, ListingPage, Parts, walk
from knowledge_pipeline.ingest.intake.sources.remote import RemoteFolder

if TYPE_CHECKING:
    import httpx

TIMEOUT_SECONDS = 60
LARGEST_INDEX = 32 * 2**20  # bytes
GONE = (404, 410)
NO_INDEX = (403, *GONE)  # as servers answer for a folder that they do not list
NO_HEAD = (403, 405, 501)
MOST_REPEATS = 3  # nested folders with the same links; more means that one page answers every address
UNDATED_SECONDS = 3_600  # a file with no ETag and no date is read again after this long

Description = tuple[int, str]  # a size and a signature


class Site(RemoteFolder):
    """A folder's files are the links below it, on its own page or on the page of any folder above it."""

    def __init__(self, url: str, give_up_at: float) -> None:
        super().__init__(url, give_up_at)
        self._links: dict[Parts, set[Parts]] = {}  # of the folder being listed and those above it

    def pages(self, after: Cursor) -> Iterator[ListingPage]:
        return walk(self._children, lambda description: description, after)

    def has(self, path: str) -> bool:
        return self._list(partial(self._describe, tuple(path.split("/")))) is not None

    def _read(self, path: str, at_most: int, client: "httpx.Client", root: str) -> bytes:
        with client.stream("GET", self._address(tuple(path.split("/")))) as reply:
            if reply.status_code in GONE:
                raise FileNotFoundError(path)
            return _content(_checked(reply), at_most)

    @cached_property
    def _location(self) -> tuple[Any, str]:
        import fsspec
        import httpx

        headers = fsspec.config.conf.get("http", {}).get("headers", {}) | {"Accept-Encoding": "identity"}
        return httpx.Client(headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=True), self._url

    def _address(self, parts: Parts) -> str:
        return "/".join([self._url, *(quote(part, errors="surrogateescape") for part in parts)])

    def _children(self, folder: Parts) -> dict[str, Description | None]:
        above = {each: links for each, links in self._links.items() if folder[: len(each)] == each and each != folder}
        own = self._list(partial(self._links_of, folder))
        self._links = above | {folder: set() if list(above.values()).count(own) >= MOST_REPEATS else own}
        paths = {(*each, *link) for each, links in self._links.items() for link in links}
        below = sorted(path[len(folder) :] for path in paths if path[: len(folder)] == folder and path != folder)
        children: dict[str, Description | None] = {path[0]: None for path in below if len(path) > 1}
        for name in (path[0] for path in below if path[0] and path[0] not in children):
            found = self._list(partial(self._describe, (*folder, name)))
            if found is not None:
                children[name] = found or None
        return children

    def _links_of(self, folder: Parts, client: "httpx.Client", root: str) -> set[Parts]:
        """Return the paths below a folder that its page links to. A subfolder's path ends with an empty part."""
        import lxml.html

        address = f"{self._address(folder)}/"
        with client.stream("GET", address) as reply:
            if folder and reply.status_code in NO_INDEX:
                return set()
            content, page = _content(_checked(reply), LARGEST_INDEX + 1), str(reply.url)
        if len(content) > LARGEST_INDEX:
            raise OSError(f"the page of /{'/'.join(folder)} is over {LARGEST_INDEX // 2**20} MB")
        if not content.strip():
            return set()
        parser = lxml.html.HTMLParser(encoding=reply.charset_encoding or ("utf-8" if _is_utf8(content) else None))
        tree = lxml.html.document_fromstring(content, parser)
        base = urljoin(page, next((each.get("href", "") for each in tree.iterfind(".//base[@href]")), ""))
        links = (_below(address, base, each.get("href", "")) for each in tree.iterfind(".//a[@href]"))
        return set(filter(None, links))

    def _describe(self, parts: Parts, client: "httpx.Client", root: str) -> Description | tuple[()] | None:
        """Return None for a broken link, and an empty tuple for a folder whose link lacks the final slash."""
        for method in ("HEAD", "GET"):
            with client.stream(method, self._address(parts)) as reply:
                if reply.status_code not in NO_HEAD:
                    break
        if reply.url.path.endswith(f"/{parts[-1]}/"):
            return ()
        if reply.status_code in GONE:
            return None
        headers = reply.headers if reply.status_code == 403 else _checked(reply).headers  # reading it will say so
        size = headers.get("Content-Length", "0")
        signs = [headers[name] for name in ("ETag", "Last-Modified") if name in headers]
        return int(size), ":".join([size, *(signs or [str(time.time() // UNDATED_SECONDS)])])


def _below(folder: str, base: str, link: str) -> Parts:
    """Return the link's path below the folder, or an empty tuple if it leads elsewhere. Its query is dropped."""
    try:
        own, target = urlsplit(folder), urlsplit(urljoin(base, link.strip()))
    except ValueError:
        return ()
    start, path = ([unquote(part, errors="surrogateescape") for part in each.path.split("/")] for each in (own, target))
    rest = path[len(start) - 1 :]
    is_below = target.netloc.lower() == own.netloc.lower() and path[: len(start) - 1] == start[:-1]
    is_plain = all(rest[:-1]) and not any("/" in part or part in (".", "..") for part in rest)
    return tuple(rest) if is_below and is_plain and any(rest) else ()


def _checked(reply: "httpx.Response") -> "httpx.Response":
    if not reply.is_success:
        raise OSError(f"the server answered HTTP {reply.status_code}")
    return reply


def _content(reply: "httpx.Response", at_most: int) -> bytes:
    content = bytearray()
    for block in reply.iter_bytes():
        content += block
        if len(content) >= at_most:
            break
    return bytes(content[:at_most])


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="replace").encode() == content
