"""Reads what was added to a page after it was typeset: the values of form fields, and comments."""

from collections.abc import Iterator
from dataclasses import replace

import pymupdf

from knowledge_pipeline.parsing.characters import letters_of, one_line
from knowledge_pipeline.parsing.pdf.direction import logical
from knowledge_pipeline.parsing.pdf.file import frame_of
from knowledge_pipeline.parsing.pdf.geometry import Frame, centre_y, height, holds, turned
from knowledge_pipeline.parsing.pdf.layout import Line, Paragraph
from knowledge_pipeline.parsing.pdf.words import Ink, Word, em_of

TICKED, UNTICKED = "☑", "☐"
BUTTONS = (pymupdf.PDF_WIDGET_TYPE_CHECKBOX, pymupdf.PDF_WIDGET_TYPE_RADIOBUTTON)
CHOICES = (pymupdf.PDF_WIDGET_TYPE_COMBOBOX, pymupdf.PDF_WIDGET_TYPE_LISTBOX)
UNSEEN = pymupdf.PDF_ANNOT_IS_HIDDEN | pymupdf.PDF_ANNOT_IS_NO_VIEW
USUAL_SIZE = 10.0  # points, on a page with no other text


def with_field_values(ink: Ink, page: pymupdf.Page) -> Ink:
    """Put each field's value in its place as one word. A field may have no drawn value, or show only a part of it."""
    if not page.first_widget:
        return ink
    words, fields = list(ink.words), []
    size = em_of(words) if words else USUAL_SIZE
    turn = ink.rotation % 4  # a field is filled in upright on the page as shown
    for widget in page.widgets():
        if not (value := _value(widget, page.parent)):
            continue
        rect = Frame(turned(ink.page, turn)).in_points(frame_of(page).shown(tuple(widget.rect)))
        drawn = letters_of(value) + letters_of(value)[::-1]
        words = [w for w in words if not (w.turn == turn and holds(rect, w.rect) and letters_of(w.text) in drawn)]
        top = rect[1] if height(rect) > 3 * size else centre_y(rect) - size / 2
        right = min(rect[2], rect[0] + 0.6 * size * len(value))
        # `logical` is its own inverse, and words hold right-to-left text as it is shown.
        words.append(Word((rect[0], top, right, top + size), logical(value), size, turn=turn))
        fields.append(turned(rect, -turn))
    return replace(ink, words=words, fields=fields)


def _value(widget: pymupdf.Widget, pdf: pymupdf.Document) -> str:
    value = widget.field_value
    if widget.field_display == 1 or widget.field_flags & pymupdf.PDF_TX_FIELD_IS_PASSWORD:  # 1 is hidden
        return ""
    if widget.field_type in BUTTONS:
        state = pdf.xref_get_key(widget.xref, "AS")[1]  # a group's value is the same for all buttons
        is_on = value not in (None, False, "", "Off") if state == "null" else state != "/Off"
        return TICKED if is_on else UNTICKED
    if widget.field_type in CHOICES:
        shown = dict(option for option in widget.choice_values or () if not isinstance(option, str))
        return one_line(
            ", ".join(shown.get(each, each) for each in ([value] if isinstance(value, str) else value or ()))
        )
    return one_line(value or "") if widget.field_type == pymupdf.PDF_WIDGET_TYPE_TEXT else ""


def comments(page: pymupdf.Page, ink: Ink) -> Iterator[Paragraph]:
    """Yield the text of each note, and of each comment on a highlight or a drawing, unless the page shows it."""
    shown = letters_of("".join(word.text for word in ink.words)) if page.first_annot else ""
    for annotation in page.annots():
        text = one_line(annotation.info["content"])
        is_typed_on_page = annotation.type[0] == pymupdf.PDF_ANNOT_FREE_TEXT and letters_of(text) in shown
        is_file = annotation.type[0] == pymupdf.PDF_ANNOT_FILE_ATTACHMENT  # its text is only the file's name
        if text and not is_file and not is_typed_on_page and not annotation.flags & UNSEEN:
            box = frame_of(page).shown(tuple(annotation.rect))
            yield Paragraph([Line(f"Comment: {text}", box, 0)], aside=True)
