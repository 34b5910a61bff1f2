"""Puts a citation into words."""

from collections.abc import Mapping
from typing import Any

from knowledge_pipeline.analysis.dates import period_of, today

CITING_KEYS = (
    *("library", "document_name", "document_id", "version", "source", "updated_at", "chunk_id", "chunk_type"),
    *("page_kind", "page_from", "page_to", "page_label", "section_title", "score", "relevance"),
    *("newer_version", "newer_status", "date", "is_draft", "superseded_by", "priority"),
)


def place(page_kind: str | None, first: int, last: int, section: str | None, label: str | None = None) -> str:
    """Return words such as `pages 3-4, Travel`, `topic 7` or `page xii (14 in the file)`.

    `label` is a hit's `page_label`. A document that has no pages is cited by its section alone.
    """
    numbers = f"{first}" if first == last else f"{first}-{last}"
    if label and label != numbers:
        numbers = f"{label} ({numbers} in the file)" if first >= 1 else label
    pages = f"{page_kind}{'s' * (first != last)} {numbers}"
    return ", ".join(filter(None, (pages if page_kind != "document" else None, section))) or "page 1"


def citation(hit: Mapping[str, Any]) -> str:
    """Return words such as `handbook/travel.pdf (v1, 2025-03-01, draft), page 2, Hotels` for a hit's JSON."""
    where = place(hit["page_kind"], hit["page_from"], hit["page_to"], hit["section_title"], hit["page_label"])
    successor, amendments = hit.get("superseded_by"), ", ".join(hit.get("amended_by", ()))
    is_ahead = (dated := period_of(hit.get("date") or "")) is not None and dated.start > today()
    edition = [f"v{hit['version']}", hit.get("date"), "draft" if hit.get("is_draft") else "upcoming" * is_ahead]
    edition += [successor and f"superseded by {successor}", amendments and f"amended by {amendments}"]
    return f"{hit['library']}/{hit['document_name']} ({', '.join(filter(None, edition))}), {where}"


def passage(hit: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return a hit's JSON as a framework wants it: the text for the model, and flat metadata that cites it.

    The text is the hit's parent if it has one, or else the hit between any neighbours.
    """
    around = sorted([(0, hit["content"]), *((each["offset"], each["content"]) for each in hit.get("neighbours") or ())])
    text = hit.get("parent_text") or "\n\n".join(content for _, content in around)
    citing = {key: hit[key] for key in CITING_KEYS} | {"missing": ", ".join(hit["missing"]), "citation": citation(hit)}
    return text, hit["metadata"] | citing | ({"url": hit["url"]} if hit.get("url") else {})
