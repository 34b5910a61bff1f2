"""Finds the plug-ins that installed packages declare. A plug-in is imported only when it is called."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from knowledge_pipeline.errors import ErrorCode, IngestError

PARSERS = "knowledge_pipeline.parsers"
CHUNKERS = "knowledge_pipeline.chunkers"


@dataclass(frozen=True, slots=True)
class Plugin:
    """A function that a package registers under a name. `packages` has several members if several claim the name."""

    entry: EntryPoint
    packages: tuple[str, ...]

    @property
    def version(self) -> str:
        """The package's name and version, such as `kp-subtitles 1.0`."""
        return " and ".join(self.packages)

    def __str__(self) -> str:
        return f"the plug-in {self.entry.name} of {self.version}"

    def load(self) -> Callable[..., Any]:
        if len(self.packages) > 1:
            raise IngestError(ErrorCode.PLUGIN_FAILED, f"{self} is declared more than once")
        try:
            function: Callable[..., Any] = self.entry.load()
        except (Exception, SystemExit) as error:
            reason = f"{self} cannot be loaded ({type(error).__name__}: {error})"
            raise IngestError(ErrorCode.PLUGIN_FAILED, reason) from error
        if not callable(function):
            raise IngestError(ErrorCode.PLUGIN_FAILED, f"{self} names {self.entry.value}, which is not a function")
        return function

    def check(self) -> None:
        """Raise the reason why the plug-in cannot be loaded, if there is one."""
        self.load()

    def call(self, *arguments: object) -> Any:
        function = self.load()
        try:
            return function(*arguments)
        except (IngestError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            # The exception's text may quote the document, and this message is shown where no login is needed.
            raise IngestError(ErrorCode.PLUGIN_FAILED, f"{self} failed with {type(error).__name__}") from error


@cache
def installed(group: str) -> Mapping[str, Plugin]:
    """Return a group's plug-ins by name. Parsers are named for a suffix, which is returned as `.srt`."""
    claims: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=group):
        name = "." + entry.name.lower().lstrip(".") if group == PARSERS else entry.name
        claims.setdefault(name, []).append(entry)
    return {
        name: Plugin(entries[0], tuple(sorted(f"{e.dist.name} {e.dist.version}" for e in entries if e.dist)))
        for name, entries in sorted(claims.items())
    }
