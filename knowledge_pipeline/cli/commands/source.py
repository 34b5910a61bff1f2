"""Commands that make a library follow folders and buckets."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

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
    typed_groups,
)
from knowledge_pipeline.cli.output import print_stderr, show, show_one

if TYPE_CHECKING:
    from knowledge_pipeline.api.sources import SourceInfo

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
        bool | None,
        typer.Option("--mirror-deletions/--no-mirror-deletions", help="Delete a document when its file is removed."),
    ] = None,
    prefix: Annotated[str | None, typer.Option(metavar="FOLDER", help="A folder to put before every name.")] = None,
    every: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=0,
            max=MAX_SOURCE_INTERVAL,
            help=f"The wait between listings; {SOURCE_INTERVAL} at first.",
        ),
    ] = None,
    readers: Annotated[
        Patterns,
        typer.Option(
            "--reader", metavar="[PATTERN=]GROUP", callback=typed_groups, help="Who may read these files. May repeat."
        ),
    ] = None,
    no_readers: Annotated[bool, typer.Option("--no-readers", help="Drop its rules for readers.")] = False,
    meta: Meta = None,
    folder_tags: Annotated[
        str | None, typer.Option(metavar="KEY/KEY…", help="The tags that a file's first, second… folder fills.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where people open these files; a hit's `url` adds the path.")
    ] = None,
    clear: Annotated[
        Patterns, typer.Option(metavar="OPTION", help="Drop an option, such as `exclude` or `meta`. May repeat.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Follow a folder or a bucket, or change the options that are given. Credentials come from the environment."""
    from knowledge_pipeline.api.sources import change_source

    keys = folder_tags and [key.strip() for key in re.split("[/,]", folder_tags)]
    lists = {"include": include, "exclude": exclude, "readers": readers, "folder_tags": keys}
    given: dict[str, object] = {
        "mirror_deletions": mirror_deletions,
        "prefix": prefix,
        "every": every,
        "base_url": base_url,
        "metadata": pairs(meta),
    }
    given |= {key: tuple(values) for key, values in lists.items() if values is not None}
    cleared = [option.removeprefix("--") for option in clear or ()] + ["reader"] * no_readers
    info = change_source(store(), library, url, {k: v for k, v in given.items() if v is not None}, cleared)
    show_one(info, as_json)
    print_stderr("`kp up` follows it from now on; `kp source sync` does so once.")


@app.command("list", epilog="Example: kp source list -l handbook")
def list_sources(library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """List a library's sources, and how their last listings went."""
    from knowledge_pipeline.api import sources

    found = sources.list_sources(store(), library)
    show(found if as_json else map(_with_counted_rules, found), COLUMNS, as_json, f"{library} follows no source.")
    _warn_of_notes(found)


@app.command(epilog="Example: kp source sync -l handbook")
def sync(
    url: Annotated[str | None, typer.Argument(metavar="[URL]", help="One source; all by default.")] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    replace: Replace = False,
    confirm_deletions: ConfirmDeletions = False,
    as_json: Json = False,
) -> None:
    """Ingest what has changed in a library's sources, and wait."""
    from knowledge_pipeline.api.sources import Consent, list_sources, sync_sources
    from knowledge_pipeline.cli.progress import finish, waiter_with_progress

    with waiter_with_progress() as waiter:
        results = sync_sources(waiter.store, library, url, Consent(replace, confirm_deletions), waiter=waiter)
    _warn_of_notes(list_sources(store(), library))
    finish(results, as_json, "Nothing has changed.")


@app.command(epilog="Example: kp source remove s3://company/policies")
def remove(url: Url, library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """Stop following a source. Its documents stay."""
    from knowledge_pipeline.api.sources import unfollow

    show_one(unfollow(store(), library, url), as_json)


def _with_counted_rules(info: "SourceInfo") -> "SourceInfo":
    counted = (f"{rule} ({count} file{'s' * (count != 1)})" for rule, count in info.rule_files.items())
    return replace(info, readers=tuple(counted))


def _warn_of_notes(sources: Sequence["SourceInfo"]) -> None:
    for source in sources:
        for note in source.notes:
            print_stderr(f"{source.url}: {note}")
