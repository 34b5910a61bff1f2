"""The options that commands share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from knowledge_pipeline.errors import UsageError

if TYPE_CHECKING:
    from knowledge_pipeline.store.database import Store

DEFAULT_LIBRARY = "default"
LibraryName = Annotated[str, typer.Option("--library", "-l", metavar="NAME", help="The library.")]
ScopeLibrary = Annotated[
    str | None, typer.Option("--library", "-l", metavar="NAME", help="The library; `default` if none.")
]
ScopeWorkspace = Annotated[str | None, typer.Option("--workspace", "-w", metavar="NAME", help="A workspace instead.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line, and nothing else on stdout.")]
Changes = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="The settings to change.")]


def pairs(items: Sequence[str] | None) -> dict[str, str]:
    for item in items or ():
        if "=" not in item[1:]:
            raise UsageError(f"{item!r} is not of the form KEY=VALUE")
    return dict(item.split("=", 1) for item in items or ())


def check_scope(library: str | None, workspace: str | None) -> None:
    if library is not None and workspace is not None:
        raise UsageError("give a library or a workspace, not both")


def store() -> "Store":
    """The store that the environment names."""
    from knowledge_pipeline.settings import load_settings
    from knowledge_pipeline.store.database import open_store

    return open_store(load_settings())
