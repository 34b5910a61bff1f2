"""Reads what a cell holds in place of a value: a picture, as Excel and WPS each save one, or a linked data type."""

import re
from contextlib import suppress
from functools import cached_property

from knowledge_pipeline.parsing.embedded import UNREAD_PICTURE
from knowledge_pipeline.parsing.office.ooxml.elements import Element, attribute, child, children, descendants, integer
from knowledge_pipeline.parsing.office.ooxml.graphics import typed_description
from knowledge_pipeline.parsing.office.ooxml.objects import linked_part
from knowledge_pipeline.parsing.office.ooxml.package import DAMAGE_ERRORS, Package

WPS_PICTURE = re.compile(r'=?@?(?:_xlfn\.)?DISPIMG\("(\w+)"', re.IGNORECASE)
PICTURE_KEY = "_rvRel:LocalImageIdentifier"


class CellPictures:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._words: dict[int, str] = {}  # by the hash of a picture, which may stand in many cells

    def of_wps(self, name: str) -> str:
        """Return the description and words of the picture that a `DISPIMG` formula names."""
        part, picture = self._wps_pictures.get(name, ("", None))
        description = attribute(child(picture, "nvPicPr", "cNvPr"), "descr") or ""
        return self._text(description, part, attribute(child(picture, "blipFill", "blip"), "embed"))

    def of_rich_value(self, number: int) -> str | None:
        """Return the text for a cell's `vm`, or None if that is only the detail of an error."""
        fields = self._rich_values.get(number, {})
        if PICTURE_KEY in fields:
            part, links = self._picture_links
            return self._text(fields.get("Text", ""), part, links.get(integer(fields[PICTURE_KEY], -1)))
        return fields.get("Text", "") if "WebImageIdentifier" in fields else fields.get("_DisplayString")

    def _text(self, description: str, part: str, link: str | None) -> str:
        data = linked_part(self._package, part, link)
        if not data:
            self._package.embedded.note(UNREAD_PICTURE)
        elif hash(data) not in self._words:
            texts = (text for block in self._package.embedded.picture(data) for text in block.texts())
            self._words[hash(data)] = " ".join(" ".join(texts).split())
        return "\n".join(filter(None, (typed_description(description), self._words.get(hash(data)))))

    def _part(self, kind: str) -> tuple[str, Element | None]:
        for part in self._package.related(self._package.main, kind):
            with suppress(*DAMAGE_ERRORS):  # its cells then say that their pictures are not read
                return part, self._package.xml(part)
        return "", None

    @cached_property
    def _wps_pictures(self) -> dict[str | None, tuple[str, Element | None]]:
        part, root = self._part("cellImage")
        return {attribute(child(each, "nvPicPr", "cNvPr"), "name"): (part, each) for each in descendants(root, "pic")}

    @cached_property
    def _picture_links(self) -> tuple[str, dict[int, str | None]]:
        part, root = self._part("richValueRel")
        return part, dict(enumerate(attribute(each, "id") for each in children(root)))

    @cached_property
    def _rich_values(self) -> dict[int, dict[str, str]]:
        """Map a cell's `vm` number to the fields of its rich value, through the two index lists of the metadata."""
        structures = children(self._part("rdRichValueStructure")[1])
        keys = dict(enumerate([key.get("n", "") for key in children(each)] for each in structures))
        values = {
            at: dict(
                zip(keys.get(integer(each.get("s")), ()), (v.text or "" for v in children(each, "v")), strict=False)
            )
            for at, each in enumerate(children(self._part("rdRichValue")[1], "rv"))
        }
        root = self._part("sheetMetadata")[1]
        lists = (each for each in children(root, "futureMetadata") if each.get("name") == "XLRICHVALUE")
        places = dict(enumerate(integer(item.get("i")) for each in lists for item in descendants(each, "rvb")))
        records = (integer(attribute(child(each, "rc"), "v")) for each in children(child(root, "valueMetadata")))
        return {number: values.get(places.get(record, -1), {}) for number, record in enumerate(records, 1)}
