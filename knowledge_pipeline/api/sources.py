"""Following folders and buckets, and mirroring a folder once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.api.waiter import Waiter
from knowledge_pipeline.errors import ErrorCode, Fault, NoStoreError, NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.intake.names import printable
from knowledge_pipeline.ingest.intake.sources.source import add_source, find_sources, followed_source, record_sweep
from knowledge_pipeline.ingest.intake.sources.sweep import NO_CONSENT, Change, Sweep
from knowledge_pipeline.ingest.intake.sources.sweep import Consent as Consent
from knowledge_pipeline.ingest.intake.sources.sync import follow_once
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.reports.refresh import refresh_export_and_report
from knowledge_pipeline.store import seen, sources
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.sources import SourceOptions, SourceRow


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceInfo:
    """`status` is `new`, `listing`, `current`, `held`, `failed` or `removed`. `files` counts the files seen."""

    url: str
    library: str
    status: str
    files: int
    prefix: str
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    mirror_deletions: bool
    every: int
    readers: tuple[str, ...]
    metadata: dict[str, str]
    folder_tags: tuple[str, ...]
    checked_at: datetime | None
    error: Fault | None


def follow(store: Store, library: str, url: str, options: SourceOptions, drop_readers: bool = False) -> SourceInfo:
    """Follow a place, or change how it is followed. Its rules for readers stay unless others are given or dropped."""
    if not (options.readers or drop_readers):
        with suppress(NotFoundError, NoStoreError):
            options = replace(options, readers=find_sources(store, library, url)[0].options.readers)
    source = add_source(store, library, url, options)
    if options.readers:
        refresh_export_and_report(store, library)
    return _info(store, source)


def list_sources(store: Store, library: str) -> list[SourceInfo]:
    return [_info(store, source) for source in find_sources(store, library)]


def unfollow(store: Store, library: str, url: str) -> SourceInfo:
    """Stop following a source. Its documents stay."""
    (source,) = find_sources(store, library, url)
    info = _info(store, source, "removed")
    with store.transaction() as db:
        sources.remove(db, source)
    return info


def sync_sources(
    waiter: Waiter, library: str, url: str | None = None, consent: Consent = NO_CONSENT
) -> list[IngestResult]:
    """Do what the sensor would do, with no limit on time. Return a result for each change."""
    found = find_sources(waiter.store, library, url)
    sweeps = [Sweep(waiter.store, followed_source(source), holder=waiter.holder, consent=consent) for source in found]
    results = _sweep(waiter, sweeps)
    for source, sweep in zip(found, sweeps, strict=True):
        record_sweep(waiter.store, source, sweep)
    return results


def sync_folders(
    waiter: Waiter,
    library: str,
    folders: Sequence[Path],
    prefix: str = "",
    metadata: Mapping[str, str] | None = None,
    consent: Consent = NO_CONSENT,
    readers: Sequence[str] = (),
) -> list[IngestResult]:
    """Ingest folders, and delete the documents whose files have left them. Unchanged files are not read."""
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"--sync takes folders, and {printable(str(folder))} is none; nothing was deleted")
    store, target = waiter.store, ensure_library(waiter.store, library)
    with store.transaction() as db:
        places = [follow_once(db, target, folder, prefix, metadata, readers) for folder in folders]
    sweeps = [Sweep(store, followed, holder=waiter.holder, consent=consent) for followed, _ in places]
    results = _sweep(waiter, sweeps)
    with store.transaction() as db:
        for sweep in sweeps:
            seen.forget_refused(db, library, sweep.followed.origin)  # this command has reported them
    unchanged = {name for sweep in sweeps for name in sweep.shown} - {result.name for result in results}
    results += {
        each.name: IngestResult.of(each, "skipped") for _, own in places for each in own if each.name in unchanged
    }.values()
    return sorted(results, key=lambda result: (result.status == "deleted", result.name))


def _sweep(waiter: Waiter, sweeps: Sequence[Sweep]) -> list[IngestResult]:
    """Deletions wait until the new files are searchable, so that a renamed file is never missing from search."""
    entries = [_entry(change) for sweep in sweeps for change in sweep.files()]
    admitted = {entry.document_id for entry in entries if isinstance(entry, Admission)}
    with waiter.store.transaction() as db:  # the sensor may have admitted a file first
        owed = {each for sweep in sweeps for each in seen.unfinished(db, sweep.followed.library, sweep.followed.origin)}
    results = waiter.results([*entries, *(Admission(each, skipped=False) for each in sorted(owed - admitted))])
    for sweep in sweeps:
        results += waiter.results([_entry(change) for change in sweep.removals()])
        if sweep.listing.error:
            results.append(IngestResult(name=str(sweep.followed.place), status="failed", error=sweep.listing.error))
    return results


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
    if source.error:
        state = "held" if source.error.code == ErrorCode.DELETIONS_HELD else "failed"
    else:
        state = "listing" if source.is_listing else "current" if source.swept_at else "new"
    return SourceInfo(
        url=source.url,
        library=source.library,
        status=status or state,
        files=files,
        checked_at=source.swept_at,
        error=source.error,
        **asdict(source.options),
    )
