import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.office.files import outline, parse, zipped

BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container><rootfiles><rootfile full-path="book/a.opf"/></rootfiles></container>',
    "book/a.opf": """<package><metadata><title>Tides</title></metadata><manifest>
        <item id="a" href="a.xhtml"/><item id="z" href="text/z%20z.xhtml"/><item id="gone" href="gone.xhtml"/>
        <item id="s" href="look.css" media-type="text/css"/></manifest>
        <spine><itemref idref="z"/><itemref idref="gone"/><itemref idref="a"/></spine></package>""",
    "book/look.css": ".old {text-decoration: line-through}",
    "book/text/z z.xhtml": "<html><head><title/><script/></head><body><h1>Ebb</h1><p>Low water</p></body></html>",
    "book/a.xhtml": "<html><head><link href='look.css'/></head><body><p class='old'>Flood</p></body></html>",
}


def test_chapters_follow_the_spine_and_keep_their_numbers(tmp_path):
    parsed = parse(tmp_path, "a.epub", zipped(BOOK))
    assert (outline(parsed), parsed.title) == (["# Ebb", "Low water", "~~Flood~~"], "Tides")
    assert [len(page.blocks) for page in parsed.pages] == [2, 0, 1]
    assert list(map(str, parsed.notes)) == ["partial: a chapter is missing from the file (pages: 2)"]


def test_a_book_whose_chapters_are_encrypted_is_locked(tmp_path):
    drm = {"META-INF/encryption.xml": '<encryption><CipherReference URI="book/a.xhtml"/></encryption>'}
    with pytest.raises(IngestError, match="needs a password"):
        parse(tmp_path, "a.epub", zipped(BOOK | drm))
