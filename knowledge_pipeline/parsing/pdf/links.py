"""Reads a page's links to addresses, each with the words that it covers."""

from collections.abc import Iterator

import pymupdf

from knowledge_pipeline.parsing.links import CONTEXT, Anchor
from knowledge_pipeline.parsing.pdf.geometry import holds, shared_area


def anchors_of(page: pymupdf.Page) -> Iterator[Anchor]:
    """Yield an anchor for each line of each link."""
    links = [(tuple(each["from"] * page.derotation_matrix), each["uri"]) for each in page.get_links() if "uri" in each]
    blocks = page.get_text("rawdict", flags=pymupdf.TEXT_MEDIABOX_CLIP)["blocks"] if links else ()
    tail = ""
    for line in (line for block in blocks for line in block.get("lines", ())):
        signs = [sign for span in line["spans"] for sign in span["chars"]]
        text = "".join(sign["c"] for sign in signs)
        for rect, url in (link for link in links if shared_area(link[0], line["bbox"])):
            if covered := [at for at, sign in enumerate(signs) if holds(rect, sign["bbox"])]:
                start, end = covered[0], covered[-1] + 1
                yield Anchor(text[start:end], url, (tail + text[:start])[-CONTEXT:], text[end : end + CONTEXT])
        tail = (tail + text)[-CONTEXT:]
