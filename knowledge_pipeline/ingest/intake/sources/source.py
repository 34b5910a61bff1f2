"""Sources: the folders and buckets that a library follows, with their URLs and patterns."""

import math
import os
import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from knowledge_pipeline.errors import Fault, NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, path_of
from knowledge_pipeline.ingest.intake.sources.changes import FileChange
from knowledge_pipeline.ingest.intake.sources.listing import FollowedLocation, Location, Removal
from knowledge_pipeline.ingest.intake.sources.local import Folder
from knowledge_pipeline.ingest.intake.sources.remote import Bucket, RemoteFolder
from knowledge_pipeline.ingest.intake.sources.site import Site
from knowledge_pipeline.ingest.intake.sources.sweep import Sweep
from knowledge_pipeline.ingest.labels.changes import Relabelled, apply_rules
from knowledge_pipeline.ingest.labels.rules import Rules, check_new_prefix
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.folders import OwnFiles
from knowledge_pipeline.store.files.remote import S3_SCHEMES, WEB_SCHEMES, check_scheme
from knowledge_pipeline.store.intake import seen, sources
from knowledge_pipeline.store.intake.sources import SourceOptions, SourceRow

LOCATIONS: dict[str, type[RemoteFolder]] = {**dict.fromkeys(S3_SCHEMES, Bucket), **dict.fromkeys(WEB_SCHEMES, Site)}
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


def check_options(url: str, options: SourceOptions, settings: Settings) -> None:
    if url.startswith("file://") and not path_of(url).is_dir():
        raise NotFoundError(f"there is no folder {path_of(url)}; for one file, use `kp ingest`")
    if url.startswith("file://") and OwnFiles(settings).holds(path_of(url)):
        raise UsageError(f"{path_of(url)} is part of the data folder or of an export, which are never read")
    Rules(options, url)


def add_source(store: Store, library: str, given: str, options: SourceOptions) -> tuple[SourceRow, Relabelled]:
    """Follow a location, or change how it is followed. The library is created if it is new."""
    url = source_url(given)
    check_options(url, options, store.settings)
    ensure_library(store, library)
    with store.transaction() as db:
        target = libraries.get(db, library, lock="exclusive")  # so no file is admitted under the earlier rules
        for old in (each for each in sources.of_library(db, target.id) if each.url == url):
            check_new_prefix(old.options, options)
        source = sources.save(db, target.id, url, replace(options, prefix=options.prefix.strip("/")))
        seen.forget_refused(db, library, source.origin)
        seen.end_listing(db, library, source.origin)
        return source, Relabelled() if source.are_rules_applied else apply_rules(db, target.id, source)


def find_sources(store: Store, library: str, given: str | None = None) -> list[SourceRow]:
    """Return all of a library's sources, or the one that is named."""
    url = None if given is None else source_url(given)
    with store.transaction() as db:
        found = [row for row in sources.of_library(db, libraries.get(db, library).id) if url in (None, row.url)]
    if url and not found:
        raise NotFoundError(f"{library} does not follow {url}; `kp source list` shows what it does")
    return found


def sweep_sources(store: Store, seconds: float = math.inf) -> Iterator[FileChange | Fault]:
    """Sweep the sources that are due, for `seconds` and at most `REQUEST_SECONDS` more."""
    deadline = time.monotonic() + seconds
    with store.transaction() as db:
        due = sources.due(db)
    for source in due:
        sweep = Sweep(store, followed_source(store, source, deadline), deadline)
        yield from sweep
        record_sweep(store, source, sweep)
        if sweep.listing.error:
            yield sweep.listing.error
        if time.monotonic() > deadline:
            return


def followed_source(store: Store, source: SourceRow, deadline: float = math.inf) -> FollowedLocation:
    """Open a source. It waits for no server much beyond `deadline`, on the monotonic clock."""
    url, library, rules = source.url, source.library, Rules(source.options, source.url)
    if not source.are_rules_applied:  # those of an earlier release matched fewer files
        with store.transaction() as db:
            apply_rules(db, libraries.get(db, library, lock="exclusive").id, source)
    location: Location
    if url.startswith("file://"):
        location = Folder(path_of(url), store.settings, rules.excludes)
    else:
        location = LOCATIONS.get(url.partition("://")[0], RemoteFolder)(url, deadline + REQUEST_SECONDS)
    removal = Removal.MIRRORED if source.options.mirror_deletions else Removal.IGNORED
    confirmation = f"run `kp source sync {shlex.quote(url)} -l {shlex.quote(library)} --confirm-deletions`"
    return FollowedLocation(
        library, source.origin, location, removal, source.options.prefix, rules, confirmation=confirmation
    )


def record_sweep(store: Store, source: SourceRow, sweep: Sweep) -> None:
    """Store the outcome. An earlier error is cleared only when a whole listing has had none."""
    with store.transaction() as db:
        sources.record_sweep(db, source, sweep.listing.error or (None if sweep.is_finished else source.error))
