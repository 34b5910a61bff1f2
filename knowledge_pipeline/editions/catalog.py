"""Puts each searchable document into its series as it is published or tagged, and reads series back."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from knowledge_pipeline.analysis.spelling import fold
from knowledge_pipeline.editions.dating import Dating, with_tags
from knowledge_pipeline.editions.likeness import Fingerprint, differ_in_subject, hashed, shared_text
from knowledge_pipeline.editions.series import Edition, Series
from knowledge_pipeline.store.catalog import editions
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.editions import DatedDocument, Links, SeriesMember
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import adapter

COMPARED = 8  # a new document is compared with at most this many others
ALONE = "none"  # as the tag `series`, it keeps a document out of every series


def place(db: Db, document: DocumentRow, tags: Mapping[str, str], found: Dating, fingerprint: Fingerprint) -> None:
    """Give a version that becomes searchable its date and its series. The caller holds its name's lock."""
    stored = adapter(Dating).dump_python(found, mode="json"), adapter(Fingerprint).dump_python(fingerprint, mode="json")
    _save_dating(db, document.id, with_tags(found, tags))
    editions.lock(db, document.library_id)
    editions.remove(db, [document.name_id])
    placed = DatedDocument(document.name_id, document.id, document.name, 0, _links(tags), *stored)
    _join(db, document.library_id, placed, fingerprint)


def retag(db: Db, document: DocumentRow, tags: Mapping[str, str]) -> None:
    """Apply a change of a version's tags, and find its series again if the tags on series changed."""
    if (placed := editions.get(db, document.name_id)) is None or placed.document_id != document.id:
        return
    _save_dating(db, document.id, with_tags(adapter(Dating).validate_python(placed.found), tags))
    if (links := _links(tags)) != placed.links:
        editions.lock(db, document.library_id)
        others = [each for each in editions.in_series(db, placed.series) if each.name_id != placed.name_id]
        editions.remove(db, [each.name_id for each in (placed, *others)])
        for each in (*others, replace(placed, links=links)):
            _join(db, document.library_id, each, _fingerprint(each))


def edition_of(member: SeriesMember) -> Edition:
    replaces, amends = (tuple(member.links[key]) for key in ("replaces", "amends"))
    return Edition(
        member.name_id, member.name, adapter(Dating).validate_python(member.dating), replaces, amends, member.is_brief
    )


def series_of(members: Iterable[SeriesMember], today: date) -> dict[int, Series]:
    """Return each series that has several of these members, by its id."""
    grouped = defaultdict(list)
    for member in members:
        grouped[member.series].append(member)
    return {number: Series(list(map(edition_of, its)), today) for number, its in grouped.items() if len(its) > 1}


def _join(db: Db, library_id: int, new: DatedDocument, fingerprint: Fingerprint) -> None:
    """Store a document in the series of its editions. Series that differ in their subject or their tag stay apart."""
    keys = fingerprint.keys | set(map(hashed, _link_keys(new)))
    near = [(each, _fingerprint(each)) for each in editions.likely(db, library_id, keys, new.name_id, COMPARED)]
    reasons = ((_reason(new, fingerprint, *each), each[0].series) for each in near)
    alike, joins, why = [(new, fingerprint)], list[int](), None
    for (strength, reason), series in sorted(reasons, reverse=True):
        members = [each for each in near if each[0].series == series]
        is_by_tag = strength > 1
        if strength and series not in joins and (is_by_tag or not _are_apart(alike, members)):
            alike += [] if is_by_tag else members
            joins, why = [*joins, series], why or reason
    editions.add(db, library_id, new, keys, joins, why)


def _reason(new: DatedDocument, own: Fingerprint, other: DatedDocument, theirs: Fingerprint) -> tuple[float, str]:
    """Return how surely two documents are editions, and why. A tag is surer than anything that was found."""
    if other.name in new.links.replaces or new.name in other.links.replaces:
        return 2, "the tag `replaces`"
    if ALONE in (new.links.series, other.links.series):
        return 0, ""
    if new.links.series and new.links.series == other.links.series:
        return 2, "the tag `series`"
    if other.name in new.links.amends or new.name in other.links.amends:
        return 0, ""
    if own.thread & theirs.thread:
        return 1, "one mail thread"
    share = shared_text(own, theirs)
    return share, f"the same title and subject, and {share:.0%} of the text"


def _are_apart(
    first: Sequence[tuple[DatedDocument, Fingerprint]], second: Sequence[tuple[DatedDocument, Fingerprint]]
) -> bool:
    """Say whether two groups differ in their tag or subject. A blank template must not join two parties' contracts."""
    tags = {each.links.series for each, _ in (*first, *second)} - {None}
    is_by_hand = any(each.links.series or each.links.replaces for each, _ in second)
    differ = (differ_in_subject(one, other) for _, one in first for _, other in second)
    return len(tags) > 1 or (not is_by_hand and any(differ))


def _links(tags: Mapping[str, str]) -> Links:
    """A tag may name several documents, between semicolons."""
    names = ([each.strip() for each in re.split("[;；]", tags.get(key, ""))] for key in ("replaces", "amends"))
    replaces, amends = (tuple(unicodedata.normalize("NFC", name) for name in each if name) for each in names)
    return Links(fold(tags.get("series", "")).strip().lower() or None, replaces, amends)


def _link_keys(placed: DatedDocument) -> Iterator[str]:
    yield from (f"name {name}" for name in (placed.name, *placed.links.replaces))
    if placed.links.series not in (None, ALONE):
        yield f"series {placed.links.series}"


def _fingerprint(placed: DatedDocument) -> Fingerprint:
    return adapter(Fingerprint).validate_python(placed.fingerprint)


def _save_dating(db: Db, document_id: int, dating: Dating) -> None:
    shown, start = (str(dating.date), dating.date.start) if dating.date else (None, None)
    editions.save_dating(db, document_id, dating, shown, start)
