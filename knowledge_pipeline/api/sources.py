"""Following folders and buckets, and mirroring a folder once."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from knowledge_pipeline.api.defaults import BASE_URL, SOURCE_INTERVAL
from knowledge_pipeline.api.records import IngestResult, entry_of
from knowledge_pipeline.api.waiter import Waiter, lease_token_of, results_of
from knowledge_pipeline.errors import ErrorCode, Fault, NotFoundError, UsageError, spelling_hint
from knowledge_pipeline.ingest.intake.admission import Admission
from knowledge_pipeline.ingest.intake.names import prefixed, printable
from knowledge_pipeline.ingest.intake.sources.given import follow_once
from knowledge_pipeline.ingest.intake.sources.listing import FollowedLocation
from knowledge_pipeline.ingest.intake.sources.source import add_source, find_sources, followed_source, record_sweep
from knowledge_pipeline.ingest.intake.sources.sweep import Sweep
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.labels.rules import Rules, pattern_of
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.parsing.archives import is_archive
from knowledge_pipeline.reports.refresh import refresh_export_and_report
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.intake import seen, sources
from knowledge_pipeline.store.intake.sources import SourceOptions, SourceRow

NEW_SOURCE = SourceOptions(every=SOURCE_INTERVAL)
# The options that can be cleared, by their names on the command line.
CLEARED = {"include": "include", "exclude": "exclude", "prefix": "prefix", "reader": "readers", "meta": "metadata"}
CLEARED |= {"folder-tags": "folder_tags", "base-url": "base_url"}


@dataclass(frozen=True, slots=True)
class Consent:
    """Lets one sync `replace` the documents of other files, and carry out `deletions` that would be held back."""

    replace: bool = False
    deletions: bool = False


NO_CONSENT = Consent()


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceInfo:
    """`status` is `new`, `listing`, `current`, `held`, `failed` or `removed`.

    `files` counts the files seen, and `rule_files` those whose readers each rule decides.
    """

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
    base_url: str
    checked_at: datetime | None
    error: Fault | None
    rule_files: dict[str, int]
    notes: tuple[str, ...]


def follow(store: Store, library: str, url: str, options: SourceOptions) -> SourceInfo:
    """Follow a location with exactly these options. The notes count the stored documents that get other labels."""
    if options.base_url and not re.fullmatch(BASE_URL, options.base_url):
        raise UsageError("a base URL begins with http:// or https://, and has no space, ? or #")
    source, relabelled = add_source(store, library, url, options)
    if relabelled.readers or relabelled.tags:
        refresh_export_and_report(store, library)
    notes = {
        f"readers_changed: {relabelled.readers} documents have other readers now": relabelled.readers,
        f"tags_changed: {relabelled.tags} documents have other tags now": relabelled.tags,
        f"readers_kept: {relabelled.overruled} documents keep the readers that a person set; "
        "`kp update NAME --readers-from-source` hands one back to the rules": relabelled.overruled,
    }
    info = _info(store, source)
    return replace(info, notes=(*(note for note, count in notes.items() if count), *info.notes))


def change_source(
    store: Store, library: str, url: str, given: Mapping[str, Any], clear: Sequence[str] = ()
) -> SourceInfo:
    """Follow a location, or change the given and cleared options. A list replaces the old one; tags are merged."""
    stored = NEW_SOURCE
    with suppress(NotFoundError):
        stored = find_sources(store, library, url)[0].options
    for option in set(clear) - CLEARED.keys():
        raise UsageError(f"there is no option {option!r} to clear; {spelling_hint(option, list(CLEARED))}")
    kept = replace(stored, **{CLEARED[option]: getattr(NEW_SOURCE, CLEARED[option]) for option in clear})
    options = replace(kept, **{**given, "metadata": kept.metadata | given.get("metadata", {})})
    info = follow(store, library, url, options)
    dropped = {key: set(getattr(stored, key)) - set(getattr(options, key)) for key in ("include", "exclude", "readers")}
    notes = (f"dropped: {key} no longer has {', '.join(sorted(rules))}" for key, rules in dropped.items() if rules)
    return replace(info, notes=(*notes, *info.notes))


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
    store: Store, library: str, url: str | None = None, consent: Consent = NO_CONSENT, *, waiter: Waiter | None = None
) -> list[IngestResult]:
    """Do what the sensor would do, with no limit on time. Return a result for each change."""
    found = find_sources(store, library, url)
    sweeps = [_sweep_of(store, followed_source(store, source), consent, waiter) for source in found]
    results = _sweep(store, sweeps, waiter)
    for source, sweep in zip(found, sweeps, strict=True):
        record_sweep(store, source, sweep)
    return results


def sync_folders(
    store: Store,
    library: str,
    folders: Sequence[Path],
    prefix: str = "",
    metadata: Mapping[str, str] | None = None,
    consent: Consent = NO_CONSENT,
    readers: Sequence[str] | None = None,
    *,
    waiter: Waiter | None = None,
) -> list[IngestResult]:
    """Ingest folders, and delete the documents whose files have left them. Unchanged files are not read."""
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"--sync takes folders, and {printable(str(folder))} is none; nothing was deleted")
    ensure_library(store, library)
    request = Upload(metadata=metadata, readers=readers, readers_by="sync")
    locations = [follow_once(store, library, folder, prefix, request) for folder in folders]
    sweeps = [_sweep_of(store, followed, consent, waiter) for followed, _ in locations]
    results = _sweep(store, sweeps, waiter)
    unchanged = {name for sweep in sweeps for name in sweep.shown} - {result.name for result in results}
    results += {
        each.name: IngestResult.of(each, "skipped") for _, own in locations for each in own if each.name in unchanged
    }.values()
    return sorted(results, key=lambda result: (result.status == "deleted", result.name))


def _sweep_of(store: Store, followed: FollowedLocation, consent: Consent, waiter: Waiter | None) -> Sweep:
    request = replace(followed.request, replaces=consent.replace)
    followed = replace(followed, request=request, is_confirmed=consent.deletions)
    return Sweep(store, followed, lease_token=lease_token_of(waiter))


def _sweep(store: Store, sweeps: Sequence[Sweep], waiter: Waiter | None) -> list[IngestResult]:
    """Deletions wait until the new files are searchable, so that a renamed file is never missing from search."""
    entries = [entry_of(change) for sweep in sweeps for change in sweep.files()]
    admitted = {entry.document_id for entry in entries if isinstance(entry, Admission)}
    with store.transaction() as db:  # the sensor may have admitted a file first
        owed = {each for sweep in sweeps for each in seen.unfinished(db, sweep.followed.library, sweep.followed.origin)}
    entries += [Admission(each, skipped=False) for each in sorted(owed - admitted)]
    results = results_of(store, entries, waiter)
    for sweep in sweeps:
        results += results_of(store, [entry_of(change) for change in sweep.removals()], waiter)
        if sweep.listing.error:
            results.append(IngestResult(name=str(sweep.followed.location), status="failed", error=sweep.listing.error))
    return results


def _info(store: Store, source: SourceRow, status: str | None = None) -> SourceInfo:
    with store.transaction() as db:
        names = [name for name in seen.present_names(db, source.library, source.origin) if not is_archive(name)]
    rules, head = Rules(source.options, source.url), prefixed(source.options.prefix, "")
    decided = Counter(rules.deciding_pattern(name.removeprefix(head)) for name in names if source.options.readers)
    rule_files = {rule: decided[pattern_of(rule)] for rule in source.options.readers}
    unmatched = [rule for rule, count in rule_files.items() if names and pattern_of(rule) and not count]
    if source.error:
        state = "held" if source.error.code == ErrorCode.DELETIONS_HELD else "failed"
    else:
        state = "listing" if source.is_listing else "current" if source.swept_at else "new"
    return SourceInfo(
        url=source.url,
        library=source.library,
        status=status or state,
        files=len(names),
        rule_files=rule_files,
        notes=tuple(f"unmatched_rule: {rule} decides the readers of no file" for rule in unmatched),
        checked_at=source.swept_at,
        error=source.error,
        **asdict(source.options),
    )
