"""A citation in words."""


def place(page_kind: str | None, first: int, last: int, section: str | None) -> str:
    """Such as `pages 3-4, Travel` or `topic 7`. A document that has no pages is cited by its section alone."""
    pages = f"{page_kind} {first}" if first == last else f"{page_kind}s {first}-{last}"
    return ", ".join(filter(None, (pages if page_kind != "document" else None, section))) or "page 1"
