"""Commands that make a library follow folders and buckets."""

import dataclasses
import re
from typing import Annotated

import typer

from knowledge_pipeline.api.defaults import MAX_SOURCE_INTERVAL, SOURCE_INTERVAL
from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    ConfirmDeletions,
    Json,
    LibraryName,
    Meta,
    Replace,
    group,
    pairs,
    store,
)
from knowledge_pipeline.cli.output import remark, show, show_one

app = group("source", "Follow folders and buckets.", "kp source list")
Url = Annotated[str, typer.Argument(metavar="URL", help="A folder, or an fsspec URL such as s3://bucket/prefix.")]
Patterns = list[str] | None
COLUMNS = ("url", "status", "files", "include", "exclude", "mirror_deletions", "readers", "error")


@app.command(epilog="Example: kp source add s3://company/policies --include '*.pdf' --mirror-deletions")
def add(
    url: Url,
    library: LibraryName = DEFAULT_LIBRARY,
    include: Annotated[Patterns, typer.Option(metavar="PATTERN", help="Take only these files. May repeat.")] = None,
    exclude: Annotated[Patterns, typer.Option(metavar="PATTERN", help="Leave out these files. May repeat.")] = None,
    mirror_deletions: Annotated[
        bool, typer.Option("--mirror-deletions", help="Delete a document when its file is removed.")
    ] = False,
    prefix: Annotated[str, typer.Option(metavar="FOLDER", help="A folder to put before every name.")] = "",
    every: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, max=MAX_SOURCE_INTERVAL, help="The wait between listings.")
    ] = SOURCE_INTERVAL,
    readers: Annotated[
        Patterns, typer.Option("--reader", metavar="[PATTERN=]GROUP", help="Who may read these files. May repeat.")
    ] = None,
    no_readers: Annotated[bool, typer.Option("--no-readers", help="Drop its rules for readers.")] = False,
    meta: Meta = None,
    folder_tags: Annotated[
        str, typer.Option(metavar="KEY/KEY…", help="The tags that a file's first, second… folder fills.")
    ] = "",
    as_json: Json = False,
) -> None:
    """Follow a folder or a bucket, or change how it is followed. Credentials come from the environment."""
    from knowledge_pipeline.api.sources import follow
    from knowledge_pipeline.api.types import SourceOptions

    options = SourceOptions(prefix, tuple(include or ()), tuple(exclude or ()), mirror_deletions, every)
    keys = tuple(key.strip() for key in re.split("[/,]", folder_tags)) if folder_tags else ()
    options = dataclasses.replace(options, readers=tuple(readers or ()), metadata=pairs(meta), folder_tags=keys)
    show_one(follow(store(), library, url, options, no_readers), as_json)
    remark("`kp up` follows it from now on; `kp source sync` does so once.")


@app.command("list", epilog="Example: kp source list -l handbook")
def list_sources(library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """List a library's sources, and how their last listings went."""
    from knowledge_pipeline.api import sources

    show(sources.list_sources(store(), library), COLUMNS, as_json, f"{library} follows no source.")


@app.command(epilog="Example: kp source sync -l handbook")
def sync(
    url: Annotated[str | None, typer.Argument(metavar="[URL]", help="One source; all by default.")] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    replace: Replace = False,
    confirm_deletions: ConfirmDeletions = False,
    as_json: Json = False,
) -> None:
    """Ingest what has changed in a library's sources, and wait."""
    from knowledge_pipeline.api.sources import Consent, sync_sources
    from knowledge_pipeline.cli.progress import finish, watched

    with watched() as waiter:
        results = sync_sources(waiter, library, url, Consent(replace, confirm_deletions))
    finish(results, as_json, "Nothing has changed.")


@app.command(epilog="Example: kp source remove s3://company/policies")
def remove(url: Url, library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """Stop following a source. Its documents stay."""
    from knowledge_pipeline.api.sources import unfollow

    show_one(unfollow(store(), library, url), as_json)
