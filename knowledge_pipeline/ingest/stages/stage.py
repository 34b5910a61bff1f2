"""Defines a stage, and derives cache keys, recipes and staleness from the table of stages.

An *input* is a setting or a code version that a stage reads. A document's *recipe* records the inputs that applied to
it. The document is stale when one of them has changed.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from knowledge_pipeline.ingest.stages import inputs
from knowledge_pipeline.settings import LibrarySettings, Settings
from knowledge_pipeline.store.caches.artefacts import key_of
from knowledge_pipeline.store.catalog.documents import DocumentRow, Recipe
from knowledge_pipeline.store.queue.tasks import TaskKind

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Output(Generic[Value]):
    """A stage's value, the counts that Dagster shows for it, and its data version if that is not the stage's key."""

    value: Value
    facts: dict[str, Any]
    data_version: str | None = None


@dataclass(frozen=True, slots=True)
class Stage:
    """An asset, named and described by its function. Raise `version` when the same inputs give another output."""

    function: Callable[[Any], Output[Any]]
    parents: tuple[str, ...]
    version: int
    reads: tuple[str, ...] = ()
    kind: TaskKind = "text"

    @property
    def name(self) -> str:
        return self.function.__name__

    def inputs_for(self, document: DocumentRow) -> tuple[str, ...]:
        return (f"{self.name} stage", *inputs.for_format(self.reads, document.name))


class StageTable:
    """An ordered list of stages. Parents come before children, and the last stage of each kind ends the task."""

    def __init__(self, *stages: Stage) -> None:
        self.by_name = {stage.name: stage for stage in stages}

    def __iter__(self) -> Iterator[Stage]:
        return iter(self.by_name.values())

    def of_kind(self, kind: TaskKind) -> list[Stage]:
        return [stage for stage in self if stage.kind == kind]

    def code_version(self, stage: Stage) -> str:
        """Return the version for Dagster: the stage's own, then those of the code that it calls."""
        return ".".join(map(str, (stage.version, *inputs.code_versions(stage.reads))))

    def inputs(self, settings: LibrarySettings, installation: Settings) -> Recipe:
        """Return the current value of every input.

        The list of stages is one too, so a new stage makes documents stale.
        """
        versions = {f"{stage.name} stage": stage.version for stage in self}
        return inputs.values(settings, installation) | versions | {"stages": " ".join(self.by_name)}

    def recipe(self, document: DocumentRow, wanted: Recipe, has_scans: bool, has_figures: bool = False) -> Recipe:
        kinds = inputs.kinds_that_apply(document, has_scans)
        read = {name for stage in self if stage.kind in kinds for name in stage.inputs_for(document)}
        unused = inputs.without_effect(wanted, has_scans or has_figures)
        return {name: wanted[name] for name in read - unused | {"stages"}}

    def stale(self, document: DocumentRow, wanted: Recipe) -> list[str]:
        """Return the stages that read a changed input, and their descendants.

        If no stage reads it, return all stages.
        """
        changed = set(changed_inputs(document, wanted))
        if document.recipe is None or changed.difference(*(stage.inputs_for(document) for stage in self)):
            return list(self.by_name)
        return self.with_descendants([stage.name for stage in self if changed.intersection(stage.inputs_for(document))])

    def with_descendants(self, names: Collection[str]) -> list[str]:
        found: list[str] = []
        for stage in self:
            if stage.name in names or any(parent in found for parent in stage.parents):
                found.append(stage.name)
        return found

    def key(self, name: str, document: DocumentRow, wanted: Recipe, parent_versions: Sequence[str]) -> str:
        """Return the key of a stage's cached output: a hash of its inputs and its parents' data versions.

        A stage that reads only the original keeps its recorded key until it is stale. So a setting that does not affect
        a document, such as `ocr` for a PDF without scans, never causes it to be parsed again.
        """
        stage, recorded = self.by_name[name], document.summary.artefacts if document.summary else {}
        reads_only_original = list(parent_versions) == [document.blob_sha]
        if reads_only_original and name in recorded and name not in self.stale(document, wanted):
            return recorded[name]
        values = {each: wanted.get(each) for each in stage.inputs_for(document)}
        return key_of(name, document.blob_sha, parent_versions, values)


def changed_inputs(document: DocumentRow, wanted: Recipe) -> list[str]:
    return [name for name, value in (document.recipe or {}).items() if wanted.get(name) != value]
