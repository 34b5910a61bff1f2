"""Writes the notes on pages that could not be read in full."""

from collections.abc import Iterator, Mapping, Sequence

from knowledge_pipeline.document import PARTIAL, Note, ParsedDocument
from knowledge_pipeline.parsing.errors import corrupt, some_of
from knowledge_pipeline.parsing.pdf.layout import PageLayout, texts_of

UNREAD = "\ufffd" * 3


def unreadable_pages(faults: Mapping[int, str], parsed: ParsedDocument) -> tuple[Note, ...]:
    """Return a note on the pages in `faults` and their causes. Refuse the file if nothing else was read."""
    if not faults:
        return ()
    causes = "; ".join(dict.fromkeys(faults.values()))
    what = f"{'pages' if len(faults) > 1 else 'page'} {some_of(faults)} could not be read in full ({causes})"
    if not parsed.scan_pages and not any(parsed.blocks()):
        raise corrupt(f"is corrupt: {what}")
    return (Note(PARTIAL, what),)


def unread_parts(layouts: Sequence[PageLayout], ocr: bool) -> Iterator[Note]:
    """Yield a note on what pages of text show and their blocks lack."""
    pictures = [] if ocr else [n for n, layout in enumerate(layouts, 1) if layout.pictures]
    unmapped = [
        number
        for number, layout in enumerate(layouts, 1)
        if layout.unmapped and (not ocr or any(UNREAD in text for part in layout.parts for text in texts_of(part)))
    ]
    if illegible := [n for n, layout in enumerate(layouts, 1) if layout.illegible]:
        reason = "it is blurred, handwritten, or in a script other than Chinese, Japanese and Latin"
        yield Note("illegible", f"OCR could not read some text (pages: {some_of(illegible)}); {reason}")
    if pictures:
        yield Note("pictures", f"text inside pictures is not read with ocr=false (pages: {some_of(pictures)})")
    if outlined := [n for n, layout in enumerate(layouts, 1) if layout.outlined]:
        remedy = "OCR may misread their signs" if ocr else "set ocr=true to read them"
        yield Note("drawn_text", f"some formulas or words are drawn, not typed (pages: {some_of(outlined)}); {remedy}")
    if unmapped:
        remedy = "OCR could not read them" if ocr else "set ocr=true to read them"
        yield Note(
            "unmapped_font", f"some words are in a font with no Unicode map (pages: {some_of(unmapped)}); {remedy}"
        )
