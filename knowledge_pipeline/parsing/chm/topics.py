"""Numbers the topics of a CHM file: in the order of its `.hhc` contents, then those that the contents leave out."""

import posixpath
import re
from dataclasses import dataclass

from knowledge_pipeline.parsing.chm.archive import ChmFile, ChmMember
from knowledge_pipeline.parsing.errors import check_limit
from knowledge_pipeline.parsing.html.elements import Attributes
from knowledge_pipeline.parsing.html.tree import stream_html
from knowledge_pipeline.settings import Limits

HTML_SUFFIXES = (".htm", ".html", ".xhtml", ".shtml")
TEXT_SUFFIX = ".txt"  # a topic only if the contents list it
LIST_TAG = re.compile(r"<(/?)ul\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Entry:
    """A row of the contents. A folder has no `topic`. `is_anchor` marks a row that points into its topic."""

    title: str
    level: int
    topic: int | None
    is_anchor: bool


@dataclass(frozen=True, slots=True)
class Topics:
    """The topics in page order, and the entries of the contents."""

    members: tuple[ChmMember, ...]
    entries: tuple[Entry, ...]
    has_unreadable_contents: bool


def topics_of(archive: ChmFile, limits: Limits) -> Topics:
    contents = _contents_file(archive)
    markup = archive.text(contents) if contents else ""
    numbers: dict[str, int] = {}
    entries = []
    for title, level, link in _rows(markup or ""):
        member = archive.find(link, posixpath.dirname(contents.path) if contents else "")
        key = member.path.lower() if member else ""
        topic = numbers.setdefault(key, len(numbers) + 1) if key.endswith((*HTML_SUFFIXES, TEXT_SUFFIX)) else None
        entries.append(Entry(title, level, topic, "#" in link))
    unlisted = (key for key in archive.members if key.endswith(HTML_SUFFIXES) and key not in numbers)
    keys = [*numbers, *sorted(unlisted, key=_natural_order)]
    check_limit(limits, "max_topics", len(keys), "topics")
    check_limit(limits, "max_depth", max((entry.level for entry in entries), default=0), "levels of contents")
    return Topics(tuple(archive.members[key] for key in keys), tuple(entries), markup is None)


def _contents_file(archive: ChmFile) -> ChmMember | None:
    found = (member for key, member in archive.members.items() if key.endswith(".hhc"))
    return archive.members.get(archive.named_contents) or max(found, key=lambda each: each.unit.length, default=None)


def _rows(markup: str) -> list[tuple[str, int, str]]:
    sitemap = _Sitemap()
    # An HTML parser would move misnested `ul` tags. As `param` elements they stay where they were written.
    stream_html(LIST_TAG.sub(lambda tag: f'<param name="list" value="{tag[1]}"', markup), sitemap)
    top = min((level for _, level, _ in sitemap.rows), default=0)
    return [(title, level - top + 1, link) for title, level, link in sitemap.rows]


class _Sitemap:
    def __init__(self) -> None:
        self.rows: list[tuple[str, int, str]] = []
        self.depth = 0
        self.parameters: dict[str, str] = {}

    def start(self, tag: str, attributes: Attributes) -> None:
        name, value = attributes.get("name", "").lower(), attributes.get("value", "")
        if tag == "object" or name == "list":
            self.close()
        if name == "list":
            self.depth = max(0, self.depth - 1) if value else self.depth + 1
        elif tag == "param":
            self.parameters.setdefault(name, value)

    def close(self) -> None:
        title, link = " ".join(self.parameters.get("name", "").split()), self.parameters.get("local", "")
        if title or link:
            self.rows.append((title, self.depth, link))
        self.parameters = {}


def _natural_order(key: str) -> list[str]:
    """Return a key that sorts `2.htm` before `10.htm`."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", key)]
