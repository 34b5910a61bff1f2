import base64

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.chm.files import chm
from knowledge_pipeline_tests.parsing.office.files import outline, parse, zipped
from knowledge_pipeline_tests.parsing.office.test_sheet_extras import picture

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


NCX = '<ncx><navMap><navPoint><navLabel><text>1 Ebb</text></navLabel><content src="../a.xhtml#c1"/></navPoint>'
NCX += '<navPoint><navLabel><text>Flood</text></navLabel><content src="../b.xhtml"/></navPoint></navMap></ncx>'
NAV = '<nav epub:type="toc"><a href="../a.xhtml">1. Ebb</a><a href="../b.xhtml">Flood</a></nav>'
NAV += '<nav epub:type="page-list"><a href="../a.xhtml">Low water</a></nav>'


@pytest.mark.parametrize(
    ("kind", "contents"), [('media-type="application/x-dtbncx+xml"', NCX), ('properties="nav"', NAV)], ids=["2", "3"]
)
def test_a_chapter_with_no_heading_has_its_title_in_the_contents(tmp_path, kind, contents):
    book = BOOK | {
        "book/a.opf": f"""<package><manifest><item id="c" href="toc/c.xml" {kind}/><item id="a" href="a.xhtml"/>
            <item id="b" href="b.xhtml"/></manifest>
            <spine><itemref idref="a"/><itemref idref="b"/></spine></package>""",
        "book/toc/c.xml": contents,
        "book/a.xhtml": "<p>1</p><p>EBB</p><p>Low water</p>",
        "book/b.xhtml": "<p>High water</p>",
    }
    assert outline(parse(tmp_path, "a.epub", zipped(book))) == ["# 1 EBB", "Low water", "# Flood", "High water"]


CHAPTER = '<p>Before</p><h2><img src="../fig.png"/>After <img src="missing.png"/>all</h2>'
WEB_ARCHIVE = (
    'Content-Type: multipart/related; boundary="b"\n\n--b\nContent-Type: text/html\n'
    f"Content-Location: file:///C:/text/a.htm\n\n{CHAPTER}\n--b\nContent-Type: image/png\n"
    "Content-Location: file:///C:/fig.png\nContent-Transfer-Encoding: base64\n\n{}\n--b--\n"
)


@pytest.mark.parametrize("name", ["a.epub", "a.mht", "a.chm"])
def test_a_picture_is_read_in_its_place_or_leaves_a_note(tmp_path, name):
    image = picture("Fire exit left").getvalue()
    data = {
        "a.epub": zipped(BOOK | {"book/text/z z.xhtml": CHAPTER, "book/fig.png": image}),
        "a.mht": WEB_ARCHIVE.format(base64.encodebytes(image).decode()),
        "a.chm": chm({"text/a.htm": CHAPTER, "Fig.png": image}),
    }[name]
    assert outline(parse(tmp_path, name, data, ocr=True))[:3] == ["Before", "Fire exit left", "## After all"]
    assert "pictures" in [note.code for note in parse(tmp_path, name, data).notes]
