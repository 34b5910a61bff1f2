"""The options that commands share."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from knowledge_pipeline.cli.output import print_stderr
from knowledge_pipeline.errors import NoStoreError, UsageError

if TYPE_CHECKING:
    from knowledge_pipeline.api.tokens import Grant
    from knowledge_pipeline.store.database import Store

DEFAULT_LIBRARY = "default"
GROUP_SEPARATOR = re.compile(r";\s+|[；、，]")  # a group's name may hold a semicolon, as `r;d` does
TAG_SEPARATOR = re.compile(r"\s*[,;，；、]\s*(?=[\w.-]+=)")


def typed_groups(given: list[str] | None) -> list[str] | None:
    """Turn the separators that people type between groups into commas. A rule's `PATTERN=` stays as it is."""
    parts = (entry.rpartition("=") for entry in given or ())
    return given and [pattern + sign + GROUP_SEPARATOR.sub(",", groups) for pattern, sign, groups in parts]


def typed_tags(given: list[str] | None) -> list[str] | None:
    """Split `a=1, b=2` into two tags. An entry whose value has a `=` of its own, such as a URL, stays whole."""

    def split(entry: str) -> list[str]:
        tags = TAG_SEPARATOR.split(entry)
        return tags if all(tag.count("=") == 1 for tag in tags) else [entry]

    return given and [tag for entry in given for tag in split(entry)]


LibraryName = Annotated[str, typer.Option("--library", "-l", metavar="NAME", help="The library.")]
ScopeLibrary = Annotated[
    str | None, typer.Option("--library", "-l", metavar="NAME", help="The library; `default` if none.")
]
ScopeWorkspace = Annotated[str | None, typer.Option("--workspace", "-w", metavar="NAME", help="A workspace instead.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line, and nothing else on stdout.")]
Replace = Annotated[bool, typer.Option("--replace", help="Let a file take the name of another file's document.")]
ConfirmDeletions = Annotated[bool, typer.Option("--confirm-deletions", help="Carry out deletions that would be held.")]
Readers = Annotated[
    list[str] | None,
    typer.Option("--reader", metavar="GROUP", callback=typed_groups, help="Only this group may read it. May repeat."),
]
AsGroups = Annotated[
    list[str] | None,
    typer.Option("--as", metavar="GROUP", callback=typed_groups, help="See only what this group may read. May repeat."),
]
Meta = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", callback=typed_tags, help="A tag for `kp search --where`. May repeat."),
]
Pages = Annotated[str | None, typer.Option(metavar="FIRST-LAST", help="Only these pages, slides or sheets.")]
Changes = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="The settings to change.")]


def group(name: str, summary: str, example: str) -> typer.Typer:
    return typer.Typer(name=name, help=summary, epilog=f"Example: {example}", no_args_is_help=True)


def pairs(items: Sequence[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items or ():
        key, has_value, value = item.partition("=")
        if not (key and has_value):
            raise UsageError(f"{item!r} is not of the form KEY=VALUE")
        if found.setdefault(key, value) != value:
            raise UsageError(f"{key} is given twice, as {found[key]!r} and as {value!r}")
    return found


def end_user(groups: Sequence[str] | None) -> list[str] | None:
    """Return the groups of `--as`, or None for the operator. `--as ''` is a user who is in no group."""
    return [group for group in groups if group.strip()] if groups else None


def grant_for(groups: Sequence[str] | None) -> "Grant":
    """Return the operator's rights, narrowed to the groups of `--as` if any are given."""
    from knowledge_pipeline.api.tokens import OPERATOR

    return OPERATOR.acting_for(end_user(groups))


def check_scope(library: str | None, workspace: str | None) -> None:
    if library is not None and workspace is not None:
        raise UsageError("give a library or a workspace, not both")


@contextmanager
def empty_without_store() -> Iterator[None]:
    """Let a listing of the whole installation succeed, printing nothing, if there is no store yet."""
    try:
        yield
    except NoStoreError as error:
        print_stderr(f"Note: {error.message}")


def store() -> "Store":
    """Return the store that the `KP_*` variables name."""
    from knowledge_pipeline.api.store import store_at

    return store_at()
