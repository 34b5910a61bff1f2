"""The parts of a message, whichever program saved it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from knowledge_pipeline.document import PARTIAL, Note
from knowledge_pipeline.parsing.html.elements import NEVER_TEXT
from knowledge_pipeline.parsing.html.tree import html_tree
from knowledge_pipeline.parsing.text.calendars import Event, time_span

ENCRYPTED = Note(PARTIAL, "the message is encrypted, so only its headers are read; save a decrypted copy of it")


@dataclass(frozen=True, slots=True)
class Body:
    text: str
    is_html: bool = False

    @property
    def is_empty(self) -> bool:
        """Whether it has no text. Some programs send an HTML part with only tags."""
        if not self.is_html or "cid:" in self.text:
            return not self.text.strip()
        root = html_tree(self.text)
        texts = (each.text for each in root.iter() if each.tag not in NEVER_TEXT and each.tag != "title")
        return not any(text.strip("\u200b\ufeff").strip() for text in (*texts, *(e.tail for e in root.iter())) if text)


@dataclass(frozen=True, slots=True)
class Attachment:
    """An attached file. `is_shown` means that it is part of the body, where HTML refers to it by `content_id`."""

    name: str
    data: bytes
    is_shown: bool = False
    content_id: str = ""


Part = Body | Attachment | Event


def appointment(
    start: datetime, end: datetime | None, place: str | None, is_all_day: bool, repeats: str | None, is_cancelled: bool
) -> Event:
    """Build an event from Outlook's properties. Its times are in UTC, and a whole day begins at local midnight."""
    times = [each.replace(tzinfo=each.tzinfo or UTC).astimezone(UTC) for each in (start, end or start)]
    span = time_span(*((each + timedelta(hours=13)).date() for each in times)) if is_all_day else time_span(*times)
    return Event(
        facts={"Status": "cancelled" * is_cancelled, "When": span, "Repeats": repeats or "", "Where": place or ""}
    )
