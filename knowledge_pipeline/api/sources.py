"""Following folders and buckets."""

from dataclasses import asdict, dataclass
from datetime import datetime

from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.api.waiter import Waiter
from knowledge_pipeline.errors import Fault
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.intake.sources.source import add_source, find_sources, sweep_source
from knowledge_pipeline.ingest.intake.sources.sweep import Change
from knowledge_pipeline.store import sources
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.sources import SourceOptions, SourceRow


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceInfo:
    """`status` is `new`, `listing`, `current`, `failed` or `removed`. `files` counts those admitted or refused."""

    url: str
    library: str
    status: str
    files: int
    prefix: str
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    mirror_deletions: bool
    every: int
    checked_at: datetime | None
    error: Fault | None


def follow(store: Store, library: str, url: str, options: SourceOptions) -> SourceInfo:
    return _info(store, add_source(store, library, url, options))


def list_sources(store: Store, library: str) -> list[SourceInfo]:
    return [_info(store, source) for source in find_sources(store, library)]


def unfollow(store: Store, library: str, url: str) -> SourceInfo:
    """The documents that came from it stay."""
    (source,) = find_sources(store, library, url)
    info = _info(store, source, "removed")
    with store.transaction() as db:
        sources.remove(db, source)
    return info


def sync_sources(waiter: Waiter, library: str, url: str | None = None) -> list[IngestResult]:
    """Do now, and with no limit on time, what the sensor would. Gives a result for each change."""
    return waiter.results(
        [
            _entry(event) if isinstance(event, Change) else IngestResult(name=source.url, status="failed", error=event)
            for source in find_sources(waiter.store, library, url)
            for event in sweep_source(waiter.store, source, holder=waiter.holder)
        ]
    )


def _entry(change: Change) -> Admission | IngestResult:
    outcome = change.outcome
    if isinstance(outcome, Admission):
        return outcome
    if isinstance(outcome, Fault):
        return IngestResult(name=change.name, status="rejected", error=outcome)
    return IngestResult.of(outcome, "deleted")


def _info(store: Store, source: SourceRow, status: str | None = None) -> SourceInfo:
    with store.transaction() as db:
        files = sources.count_files(db, source)
    at_rest = "current" if source.swept_at else "new"
    return SourceInfo(
        url=source.url,
        library=source.library,
        status=status or ("failed" if source.error else "listing" if source.is_listing else at_rest),
        files=files,
        checked_at=source.swept_at,
        error=source.error,
        **asdict(source.options),
    )
