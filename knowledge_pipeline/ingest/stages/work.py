"""Runs stages for one document: each once, after its parents, and from its cache where it has one."""

from collections.abc import Callable
from typing import Any

from knowledge_pipeline.ingest.queue.runs import Attempt
from knowledge_pipeline.ingest.stages.cache import Cache, Cached
from knowledge_pipeline.ingest.stages.stage import Output, StageTable, Value
from knowledge_pipeline.settings import LibrarySettings


class Work:
    """The argument of every stage's function.

    Its methods take a stage's function, not its name, to keep values typed.
    """

    def __init__(self, stages: StageTable, attempt: Attempt, settings: LibrarySettings | None = None) -> None:
        self.stages = stages
        self.attempt = attempt
        self.store = attempt.store
        self.document = attempt.document
        self.settings = settings or attempt.library.settings
        self.inputs = stages.inputs(self.settings, self.store.settings)
        self.cache = Cache(self.store, self.document.blob_sha)
        self.cache_keys: dict[str, str] = {}
        self.outputs: dict[str, Output[Any]] = {}

    def output(self, function: Callable[["Work"], Output[Value]]) -> Output[Value]:
        """Run a stage unless it has run.

        Its parents run first, selected or not, so no selection skips the quality check.
        """
        if function.__name__ not in self.outputs:
            self._parent_versions(function.__name__)
            self.outputs[function.__name__] = function(self)
        return self.outputs[function.__name__]

    def value(self, function: Callable[["Work"], Output[Value]]) -> Value:
        return self.output(function).value

    def key(self, function: Callable[["Work"], object]) -> str:
        return self.stages.key(function.__name__, self.document, self.inputs, self._parent_versions(function.__name__))

    def data_version(self, function: Callable[["Work"], Output[Any]]) -> str:
        return self.output(function).data_version or self.key(function)

    def is_forced(self, function: Callable[["Work"], object]) -> bool:
        return function.__name__ in self.attempt.run.force

    def cached(
        self,
        function: Callable[["Work"], object],
        shape: type[Value],
        compute: Callable[[], Value],
        is_final: Callable[[Value], bool] = lambda value: True,
    ) -> Cached[Value]:
        """Load a stage's value, or compute and store it if it is missing, forced or not final."""
        key = self.cache_keys[function.__name__] = self.key(function)
        found = None if self.is_forced(function) else self.cache.load(key, shape)
        return found if found and is_final(found.value) else self.cache.save(key, function.__name__, compute())

    def _parent_versions(self, name: str) -> list[str]:
        """Run the parents of the same kind, and return their data versions.

        Parents of other kinds ran in earlier runs.
        """
        stage = self.stages.by_name[name]
        parents = (self.stages.by_name[parent] for parent in stage.parents)
        return [self.data_version(parent.function) for parent in parents if parent.kind == stage.kind]
