"""Writes hits as the text that a model reads: each passage once, under its citation."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.api.citations import citation, passage, place

Json = Mapping[str, Any]

MOST_OVERHEAD = 1.3  # citations are shortened if the text exceeds this multiple of the passages' length
WEAK_RELEVANCE = 0.5  # below this a passage seldom answers
SHORTEST_OVERLAP = 12  # characters; fewer may repeat by chance
LONGEST_TAG = 60
FEWEST_LINKS = 3  # this many are shown however short the passages are
COPIES_NAMED = 5


@dataclass(slots=True)
class _Group:
    """Hits that are neighbours in their document, with the chunks that they show, by index."""

    hits: list[Json]
    chunks: dict[int, Json] = field(default_factory=dict)

    @property
    def text(self) -> str:
        texts = [self.chunks[index]["content"] for index in sorted(self.chunks)]
        return "".join(map(_continuation, ["", *texts], texts)) if texts else passage(self.hits[0])[0]

    @property
    def cited(self) -> Json:
        """The best hit, with the pages and sections of the whole group."""
        if len(self.chunks) < 2:
            return self.hits[0]
        first, last = (self.chunks[edge(self.chunks)] for edge in (min, max))
        labels = dict.fromkeys([first["page_label"].split("-")[0], last["page_label"].split("-")[-1]])
        pages = [hit[key] for hit in self.hits for key in ("page_from", "page_to")]
        if all(
            hit["page_label"] == "-".join(dict.fromkeys((str(hit["page_from"]), str(hit["page_to"]))))
            for hit in self.hits
        ):
            pages += [int(label) for label in labels if label.isdecimal()]
        titles = dict.fromkeys(filter(None, (first["section_title"], last["section_title"])))
        spanned = {"page_from": min(pages), "page_to": max(pages), "page_label": "-".join(labels)}
        return {**self.hits[0], **spanned, "section_title": " to ".join(titles) or None}


def as_text(hits: Sequence[Json], budget: int | None = None, query: str | None = None) -> str:
    """Return the hits' JSON as text. With a `budget`, the end of a text that is too long is cut off.

    A page of a wiki may have more link than text. With a `query`, only as many are shown as there is room for.
    """
    groups = _groups(hits)
    room, links = MOST_OVERHEAD * sum(len(group.text) for group in groups), _links(groups, query or "")

    def written(count: int, is_brief: bool = True) -> str:
        more = f"\n\n{len(links) - count} more links are in read_markdown." * (count < len(links))
        return "\n\n".join(_shown(groups, links[:count], is_brief)) + more

    text = written(len(links), is_brief=False)
    if len(text) > room and len(text := written(len(links))) > room and query and len(links) > FEWEST_LINKS:
        fitting = bisect_right(range(1, len(links)), room, key=lambda count: len(written(count)))
        text = written(max(fitting, FEWEST_LINKS))
    return text if budget is None or len(text) <= budget else text[: max(budget - 1, 0)] + "…"


def _links(groups: Sequence[_Group], query: str) -> list[tuple[int, str]]:
    """Return each link's line with the number of its passage. The best passage's come first, then those asked for."""
    asked, found = term_counts(query).keys(), dict[tuple[int, str], str]()
    for number, group in enumerate(groups, 1):
        text = group.text
        for link in (link for hit in group.hits for link in hit["links"] if link["url"] not in text):
            found.setdefault((number, f"Link: {' '.join(link['text'].split())} <{link['url']}>"), link["text"])
    return sorted(found, key=lambda line: (line[0] > 1, asked.isdisjoint(term_counts(found[line]))))


def _groups(hits: Sequence[Json]) -> list[_Group]:
    """Join neighbours. A group stands where its best hit did."""
    groups: list[_Group] = []
    for hit in hits:
        index, group = hit["chunk_index"], _Group([hit])
        if index is not None and not hit.get("parent_text"):
            group.chunks = {index + each["offset"]: each for each in hit.get("neighbours") or ()} | {index: hit}
        reach = {at + step for at in group.chunks for step in (-1, 0, 1)}
        touched = [each for each in groups if _document(each) == _document(group) and reach & each.chunks.keys()]
        groups = [each for each in groups if all(each is not later for later in touched[1:])] + [group] * (not touched)
        for joined in (*touched[1:], group) if touched else ():
            touched[0].hits += joined.hits
            touched[0].chunks |= joined.chunks
    return groups


def _document(group: _Group) -> tuple[str, str]:
    return group.hits[0]["library"], group.hits[0]["document_name"]


def _continuation(before: str, text: str) -> str:
    """Return what a chunk adds to the one before: not their overlap, nor a table's caption and header again."""
    if not before:
        return text
    if (rule := re.search(r"\n(?:\| --- )+\|\n", text)) and before.endswith("|"):
        header = text[text.rfind("\n", 0, rule.start()) + 1 : rule.end()]
        above = text[: rule.end() - len(header)].split("\n")
        if header in before and all(line in before for line in above):
            return "\n" + text[rule.end() :]
    for found in re.finditer(re.escape(text[:SHORTEST_OVERLAP]), before) if len(text) > SHORTEST_OVERLAP else ():
        if found.start() and text.startswith(rest := before[found.start() :]) and rest != text:
            return text[len(rest) :]
    return "\n\n" + text


def _shown(groups: Sequence[_Group], links: Sequence[tuple[int, str]], is_brief: bool) -> Iterator[str]:
    """Give a document's tags and URL with its first passage only. A brief citation refers back to that passage."""
    firsts: dict[tuple[str, str], int] = {}
    for number, group in enumerate(groups, 1):
        hit, text, first = group.cited, group.text, firsts.setdefault(_document(group), number)
        if is_brief and hit["section_title"] and hit["section_title"] in text[: 2 * len(hit["section_title"]) + 80]:
            hit = {**hit, "section_title": None}
        where = place(hit["page_kind"], hit["page_from"], hit["page_to"], hit["section_title"], hit["page_label"])
        cited = f"as [{first}], {where}" if is_brief and first < number else citation(hit)
        if is_brief and hit["page_kind"] == "document" and not hit["section_title"]:
            cited = cited.removesuffix(f", {where}")
        remarks = [*(_of_document(hit) if first == number else ()), *_of_passage(group)]
        lines = [" | ".join([f"[{number}] {cited}", *remarks]), text or "(a scanned page; see it with view_page)"]
        yield "\n".join([*lines, *(line for own, line in links if own == number)])


def _of_document(hit: Json) -> Iterator[str]:
    if hit.get("newer_status"):
        yield f"a newer version is {hit['newer_status']}, so this may be out of date"
    if hit.get("priority"):
        yield f"priority {hit['priority']}"
    if tags := tags_text({key: value for key, value in hit["metadata"].items() if value != hit["document_url"]}):
        yield tags
    if hit["document_url"]:
        yield hit["document_url"]


def _of_passage(group: _Group) -> Iterator[str]:
    best = group.hits[0]
    if best.get("missing"):
        yield f"lacks {', '.join(best['missing'])}"
    elif best.get("relevance") is not None and max(hit["relevance"] for hit in group.hits) < WEAK_RELEVANCE:
        yield "weak"
    tables: dict[int, list[Json]] = {}
    for part in filter(None, (hit["table_part"] for hit in group.hits)):
        tables.setdefault(part["table"], []).append(part)
    for number, parts in tables.items():
        first, last = min(part["row_from"] for part in parts), max(part["row_to"] for part in parts)
        is_whole = first <= 1 and last == parts[0]["rows"]
        yield f"table {number}" if is_whole else f"part of table {number}: rows {first}-{last} of {parts[0]['rows']}"
    if copies := list(dict.fromkeys(copy["document_name"] for hit in group.hits for copy in hit.get("copies", ()))):
        more = f" and {len(copies) - COPIES_NAMED} more" * (len(copies) > COPIES_NAMED)
        yield f"also in {', '.join(copies[:COPIES_NAMED])}{more}"


def tags_text(tags: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value[:LONGEST_TAG]}{'…' * (len(value) > LONGEST_TAG)}" for key, value in tags.items())
