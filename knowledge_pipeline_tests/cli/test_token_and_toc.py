import json

import pytest
from typer.testing import CliRunner

from knowledge_pipeline.api.tokens import grant_of
from knowledge_pipeline.cli import build_app
from knowledge_pipeline.contents import contents_from_json
from knowledge_pipeline.document import Section
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline_tests.installation import pdf_of


def lines(*arguments):
    done = CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_token_is_shown_once_then_listed_and_revoked(store, library):
    (made,) = lines("token", "create", "--write", "--label", "intranet")
    secret = made.pop("token")
    assert grant_of(store, [secret], "the owner's").may_write("default")
    assert lines("token", "list") == [made]
    assert lines("token", "revoke", made["id"]) == [made | {"status": "revoked"}]
    assert not grant_of(store, [secret], "the owner's").may_read("default")
    with pytest.raises(NotFoundError, match="no library 'typo'"):
        lines("token", "create", "-l", "typo")


def test_toc_prints_printed_pages_in_the_form_that_ingest_takes(tmp_path):
    titles = ["Pumps", "Valves", "Seals", "Gauges"]
    printed = "\n".join(f"{title} {'. ' * 20}{page}" for page, title in enumerate(titles, 1))
    book = tmp_path / "book.pdf"
    book.write_bytes(pdf_of("A Manual", printed, *titles))
    (toc,) = lines("toc", book)
    contents = contents_from_json(toc)
    assert (contents.page_offset, contents.sections[1]) == (2, Section("Valves", 2, 2))
    assert lines("toc", book, "--pages", "2-2") == [toc]
    with pytest.raises(UsageError, match="no range of pages"):
        lines("toc", book, "--pages", "two")


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_ingest_takes_contents_as_an_editor_saved_them(quick_library, tmp_path, encoding):
    book, toc, title = tmp_path / "book.pdf", tmp_path / "toc.json", "第一章 水泵的安装与日常维护"
    book.write_bytes(pdf_of("Pumps are primed before they start."))
    toc.write_text(f'[{{"title": "{title}", "page_from": 1}}]', encoding=encoding)
    lines("ingest", book, "--toc", toc)
    assert quick_library.search("pumps", mode="sparse")[0].section_title == title
