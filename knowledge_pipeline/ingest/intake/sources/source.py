"""Sources: the folders and buckets that a library follows, with their URLs and patterns."""

import math
import os
import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from knowledge_pipeline.errors import Fault, NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.admission import locked_versions
from knowledge_pipeline.ingest.intake.folders import path_of
from knowledge_pipeline.ingest.intake.labels import relabel
from knowledge_pipeline.ingest.intake.names import UNSTORABLE
from knowledge_pipeline.ingest.intake.sources.listing import Place
from knowledge_pipeline.ingest.intake.sources.local import Folder
from knowledge_pipeline.ingest.intake.sources.remote import Bucket, RemoteFolder
from knowledge_pipeline.ingest.intake.sources.rules import Rules
from knowledge_pipeline.ingest.intake.sources.sweep import Change, Followed, Removal, Sweep
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.store import documents, libraries, listings, seen, sources
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.remote import S3_SCHEMES, check_scheme
from knowledge_pipeline.store.sources import SourceOptions, SourceRow

REQUEST_SECONDS = 20  # how long a request that began just before a sweep's deadline may overrun it
# A secret key may hold a slash, so this is not left to a URL parser. A colon before digits is a port.
PASSWORD = re.compile(r"[^/:]*:(?!\d+/)[^@]*@")
USER = re.compile(r"[^/]*@")
SCHEMES_WITH_USER = ("sftp", "ssh", "ftp", "smb", "hdfs", "abfs", "abfss", "az")  # elsewhere it would be a token


def source_url(given: str) -> str:
    """Normalize a folder or an fsspec URL. An error never repeats it, since it may hold a secret."""
    scheme, is_url, rest = given.partition("://")
    scheme = scheme.lower()
    if not given or "\x00" in given:
        raise UsageError("a source is a folder, or a URL such as s3://bucket/prefix")
    if not is_url or scheme in ("file", "local"):
        folder = path_of(rest) if is_url else Path(given).expanduser()
        return Path(os.path.abspath(folder)).as_uri()  # noqa: PTH100 - a link stays, as it may be pointed elsewhere
    if "::" in scheme or "://" in rest or UNSTORABLE.search(given) or not rest.strip("/"):
        raise UsageError("a source is one plain URL, such as s3://bucket/prefix")
    if "?" in rest or PASSWORD.match(rest) or (USER.match(rest) and scheme not in SCHEMES_WITH_USER):
        remedy = "put them in the environment, as fsspec takes them (for S3, AWS_ACCESS_KEY_ID and the like)"
        raise UsageError(f"a source's URL is stored, so it may hold no credentials and no query; {remedy}")
    if "*" in rest:
        raise UsageError("a source's URL names a folder; choose its files with --include")
    check_scheme(scheme)
    return f"{scheme}://{rest.rstrip('/')}"


def check_source(url: str, options: SourceOptions) -> None:
    if url.startswith("file://") and not path_of(url).is_dir():
        raise NotFoundError(f"there is no folder {path_of(url)}; for one file, use `kp ingest`")
    Rules(options)


def source_prefix(url: str) -> str:
    """Return how the `source` of each document from this URL begins."""
    return url.rstrip("/") + "/"


def add_source(store: Store, library: str, given: str, options: SourceOptions) -> SourceRow:
    """Follow a place, or change how it is followed. The library is created if it is new."""
    url = source_url(given)
    check_source(url, options)
    target = ensure_library(store, library)
    with store.transaction() as db:
        before = sources.options_of(db, target.id, url)
        source = sources.save(db, target.id, url, replace(options, prefix=options.prefix.strip("/")))
        _relabel(db, source, before or SourceOptions())
        seen.forget_refused(db, library, source.origin)
        seen.end_listing(db, library, source.origin)
    return source


def find_sources(store: Store, library: str, given: str | None = None) -> list[SourceRow]:
    """Return all of a library's sources, or the one that is named."""
    url = None if given is None else source_url(given)
    with store.transaction() as db:
        found = [row for row in sources.of_library(db, libraries.get(db, library).id) if url in (None, row.url)]
    if url and not found:
        raise NotFoundError(f"{library} does not follow {url}; `kp source list` shows what it does")
    return found


def sweep_sources(store: Store, seconds: float = math.inf) -> Iterator[Change | Fault]:
    """Sweep the sources that are due, for `seconds` and at most `REQUEST_SECONDS` more."""
    deadline = time.monotonic() + seconds
    with store.transaction() as db:
        due = sources.due(db)
    for source in due:
        sweep = Sweep(store, followed_source(source, deadline), deadline)
        yield from sweep
        record_sweep(store, source, sweep)
        if sweep.listing.error:
            yield sweep.listing.error
        if time.monotonic() > deadline:
            return


def followed_source(source: SourceRow, deadline: float = math.inf) -> Followed:
    options, place = source.options, _place_of(source.url, deadline + REQUEST_SECONDS)
    removal = Removal.MIRRORED if options.mirror_deletions else Removal.IGNORED
    confirmation = (
        f"run `kp source sync {shlex.quote(source.url)} -l {shlex.quote(source.library)} --confirm-deletions`"
    )
    rules = Rules(options)
    return Followed(source.library, source.origin, place, removal, options.prefix, rules, confirmation=confirmation)


def record_sweep(store: Store, source: SourceRow, sweep: Sweep) -> None:
    """An error stands until a whole listing has passed without one."""
    with store.transaction() as db:
        sources.record_sweep(db, source, sweep.listing.error or (None if sweep.is_finished else source.error))
        library = libraries.find(db, source.library)
        if library and (options := sources.options_of(db, library.id, source.url)):  # they may have changed meanwhile
            _relabel(db, replace(source, options=options), source.options)


def _relabel(db: Db, source: SourceRow, before: SourceOptions) -> None:
    """Give the source's stored documents the readers and tags of its options, in place of those of `before`."""
    if all(getattr(source.options, key) == getattr(before, key) for key in ("readers", "metadata", "folder_tags")):
        return
    library, rules, old = libraries.get(db, source.library, lock="share"), Rules(source.options), Rules(before)
    stored = documents.by_ids(db, listings.ids_below(db, library.id, None, "", source_prefix(source.url), True))
    for document in sorted(stored, key=lambda document: document.name):
        path = (document.source or "").removeprefix(source_prefix(source.url))
        path = unquote(path, errors="replace") if source.url.startswith("file://") else path
        tags = dict.fromkeys(old.tags(path)) | rules.tags(path)
        relabel(db, locked_versions(db, library, document.name), tags, rules.readers(path))


def _place_of(url: str, give_up_at: float) -> Place:
    """Open a source. It waits for no server beyond `give_up_at`, on the monotonic clock."""
    scheme = url.partition("://")[0]
    if scheme == "file":
        return Folder(path_of(url))
    return Bucket(url, give_up_at) if scheme in S3_SCHEMES else RemoteFolder(url, give_up_at)
