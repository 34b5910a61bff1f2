"""Puts a citation into words."""


def place(page_kind: str | None, first: int, last: int, section: str | None, label: str | None = None) -> str:
    """Return words such as `pages 3-4, Travel`, `topic 7` or `page xii (14 in the file)`.

    `label` is a hit's `page_label`. A document that has no pages is cited by its section alone.
    """
    numbers = f"{first}" if first == last else f"{first}-{last}"
    if label and label != numbers:
        numbers = f"{label} ({numbers} in the file)" if first >= 1 else label
    pages = f"{page_kind}{'s' * (first != last)} {numbers}"
    return ", ".join(filter(None, (pages if page_kind != "document" else None, section))) or "page 1"
