"""Lists a library's series of editions, with the reason for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.analysis.dates import today
from knowledge_pipeline.api.masked_names import masked_for
from knowledge_pipeline.api.tokens import OPERATOR, Grant
from knowledge_pipeline.editions.catalog import edition_of, series_of
from knowledge_pipeline.editions.series import Series, chronological
from knowledge_pipeline.store.catalog import documents, editions, libraries
from knowledge_pipeline.store.catalog.editions import SeriesMember
from knowledge_pipeline.store.database import Store


@dataclass(frozen=True, slots=True, kw_only=True)
class EditionInfo:
    """One edition in a series.

    `status` is `current`, `superseded`, `draft` or `upcoming`. `reason` says why it joined the series.
    """

    name: str
    document_id: int
    status: str
    date: str | None
    date_from: str | None
    version: str | None
    is_draft: bool
    superseded_by: str | None
    amends: tuple[str, ...]
    reason: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class SeriesInfo:
    """The editions of one document, latest first. The series is named after the edition in force."""

    name: str
    reason: str
    editions: tuple[EditionInfo, ...]
    notes: tuple[str, ...] = ()


def list_series(store: Store, library: str, grant: Grant = OPERATOR) -> list[SeriesInfo]:
    """Return the series whose editions are in some order, and each other document that replaces or amends one."""
    groups = grant.groups_in(library)
    with store.snapshot() as db:
        library_id = libraries.get(db, library).id
        members = editions.listed(db, library_id, groups)
        named = {name for each in members for key in ("replaces", "amends") for name in each.links[key]}
        unknown = named - documents.searchable_names(db, library_id, named, groups)
    if groups is not None:  # a name that this caller cannot find may be a hidden one
        members, unknown = [_without_names(member, unknown) for member in members], set()
    by_id = {member.name_id: member for member in members}
    found = [series for series in series_of(members, today()).values() if series.is_ordered]
    shown = {edition.name_id for series in found for edition in series.editions}
    alone = (edition_of(member) for member in members if member.name_id not in shown)
    found += [Series([edition], today()) for edition in alone if edition.replaces or edition.amends]
    infos = masked_for(store, grant, [_info(series, by_id, unknown) for series in found], [library])
    return sorted(infos, key=lambda info: info.name)


def _without_names(member: SeriesMember, names: set[str]) -> SeriesMember:
    kept = {key: [name for name in member.links[key] if name not in names] for key in ("replaces", "amends")}
    return replace(member, links={**member.links, **kept})


def _info(series: Series, members: dict[int, SeriesMember], unknown: set[str]) -> SeriesInfo:
    ordered = sorted(series.editions, key=lambda each: (chronological(each), each in series.in_force), reverse=True)
    listed = tuple(
        EditionInfo(
            name=each.name,
            document_id=members[each.name_id].document_id,
            status=series.status(each),
            date=str(each.dating.date) if each.dating.date else None,
            date_from=each.dating.date_from,
            version=".".join(map(str, each.dating.version)) or None,
            is_draft=each.dating.is_draft,
            superseded_by=successor.name if (successor := series.successor(each)) else None,
            amends=each.amends,
            reason=members[each.name_id].reason if len(ordered) > 1 else None,
        )
        for each in ordered
    )
    missing = ((each.name, name) for each in ordered for name in (*each.replaces, *each.amends) if name in unknown)
    notes = tuple(f"unknown_document: a tag of {own} names {name}, which is not searchable" for own, name in missing)
    return SeriesInfo(name=series.in_force[0].name, reason=_reasons(listed), editions=listed, notes=notes)


def _reasons(listed: Sequence[EditionInfo]) -> str:
    """Give one reason of each kind. Those for similar text differ only in their percentage."""
    kinds = {each.reason.partition(",")[0]: each.reason for each in listed if each.reason}
    return "; ".join(kinds.values()) or "its tags"
