"""Reads web pages inside a Word file. Many "export to Word" buttons write nothing else."""

import email
import posixpath

from knowledge_pipeline.document import Block
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.html.page import read_html
from knowledge_pipeline.parsing.office.ooxml.package import Package

PAGE_SUFFIXES = (".htm", ".html", ".xhtml")
ARCHIVE_SUFFIXES = (".mht", ".mhtml")


def inserted_blocks(package: Package, part: str, relationship_id: str | None) -> list[Block]:
    blocks: list[Block] = []
    with package.optional("an inserted file"):
        target = package.target(part, relationship_id)
        suffix = posixpath.splitext(target)[1]
        pages: list[object] = []
        if suffix in PAGE_SUFFIXES:
            pages.append(package.read(target))
        elif suffix in ARCHIVE_SUFFIXES:
            members = email.message_from_bytes(package.read(target)).walk()
            pages += (member.get_payload(decode=True) for member in members if member.get_content_subtype() == "html")
        package.remarks["insert"] += not pages
        for page in pages:
            if isinstance(page, bytes):
                blocks += read_html(decode(page), package.limits, keep_hidden=package.include_hidden).blocks
    return blocks
