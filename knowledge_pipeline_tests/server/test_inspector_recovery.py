"""The inspector after a reload, a cut connection or a slip, and the words that it uses."""

import docx
import pytest
from playwright.sync_api import expect

from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline.parsing.office.libreoffice import libreoffice
from knowledge_pipeline_tests.installation import pdf_of, prose, put, work_off
from knowledge_pipeline_tests.parsing.office.files import saved
from knowledge_pipeline_tests.server.service import drop, needs_chromium, open_as_owner, search

pytestmark = needs_chromium


def test_a_backfills_progress_outlives_a_reload(service, page, quick_library):
    put(service.store, {"a.txt": "Meet at dawn.", "b.txt": "Meet at dusk."})
    open_as_owner(service, page)
    page.get_by_text("Settings").click()
    page.get_by_label("Chunk size").fill("300")
    page.get_by_text("Save", exact=True).click()
    expect(page.locator("#alert")).to_contain_text("keep their old chunks until you press Backfill and it has ended.")
    page.get_by_role("button", name="Backfill").click()
    expect(page.locator(".facts")).to_contain_text("backfill: 0 of 2")
    page.reload()
    expect(page.locator(".facts")).to_contain_text("backfill: 0 of 2")
    work_off(service.store)
    expect(page.locator("#alert")).to_have_text("The backfill has ended.")


def test_an_upload_goes_on_after_a_cut_while_it_is_sent_and_while_it_is_followed(service, page, quick_library):
    open_as_owner(service, page)
    expect(page.locator(".drop")).to_be_visible()
    card = page.locator(".upload", has_text="cut.txt")
    try:
        page.context.set_offline(True)
        drop(page, {"cut.txt": b"Meet at dawn."})
        expect(card).to_contain_text("waiting for the connection")
        page.context.set_offline(False)
        expect(card).to_contain_text("pending")
        page.context.set_offline(True)
        expect(card).to_contain_text("waiting for the connection")
        work_off(service.store)
    finally:
        page.context.set_offline(False)
    expect(card).to_contain_text("ready")
    assert [(each.name, each.version) for each in quick_library.documents()] == [("cut.txt", 1)]


def test_a_writer_is_warned_before_shutting_themselves_out(service, page, quick_library):
    put(service.store, {"a.txt": "Meet at dawn."})
    page.goto(f"{service.url}/#token={create_token(service.store, 'default', True, groups=['sales'])[0]}")
    page.locator(".documents").get_by_role("link", name="a.txt").click()
    page.get_by_text("Tags and readers").click()
    page.get_by_role("textbox", name="Readers").fill("hr")
    for choice, readers in (("Cancel", None), ("Go ahead", ("hr",))):
        page.get_by_text("Save", exact=True).click()
        expect(page.get_by_role("dialog")).to_contain_text("You are not in hr, so you will no longer see a.txt")
        page.get_by_role("button", name=choice).click()
        expect(page.get_by_text("No documents yet." if readers else "Tags and readers")).to_be_visible()
        assert quick_library.documents()[0].readers == readers
    expect(page.locator("#alert")).to_have_text("Saved. a.txt is now for hr, so you no longer see it.")

    page.get_by_label("Readers").fill("hr")
    drop(page, {"b.txt": b"Meet at dusk."})
    page.get_by_role("button", name="Go ahead").click()
    expect(page.locator(".upload", has_text="b.txt")).to_contain_text("Stored. b.txt is now for hr")
    page.goto(f"{service.url}/#/documents/1")
    expect(page.locator(".notice")).to_contain_text("This document does not exist, or you may not read it.")


def test_filters_are_there_before_a_search_and_a_wrong_value_is_named_by_its_label(service, page):
    put(service.store, {"a.txt": "Meet at dawn."})
    open_as_owner(service, page)
    page.get_by_text("Settings").click()
    page.get_by_label("Overlap").fill("-1")
    page.get_by_text("Save", exact=True).click()
    expect(page.locator("#alert")).to_have_text("Overlap must be at least 0")
    page.get_by_text("Filters").click()
    expect(page.get_by_label("As groups")).to_be_visible()
    page.get_by_label("Least relevance").fill("high")
    search(page, "meet")
    expect(page.locator(".hits")).to_have_text("Least relevance must be a number")


def test_a_remedy_names_the_button_that_does_it(service, page, quick_library):
    quick_library.configure(ocr=False)
    put(service.store, {"a.pdf": pdf_of(prose("tide", 1), None)})
    open_as_owner(service, page)
    expect(page.locator(".documents .warning")).to_contain_text("turn on OCR under Settings, and press Backfill")


def test_a_wide_chinese_table_scrolls_and_keeps_its_words_on_one_line(service, page):
    header, row = (f"| {' | '.join(f'{word}{n}' for n in range(14))} |" for word in ("部门名称", "华东销售中心"))
    put(service.store, {"a.md": "\n".join([header, "|" + "---|" * 14, row])})
    open_as_owner(service, page)
    search(page, "华东销售中心")
    for table in (".hit .grid", ".sheet .grid"):
        box = page.locator(f"{table} td").first.bounding_box()
        assert box["width"] > 2 * box["height"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.skipif(libreoffice() is None, reason="LibreOffice is not installed")
def test_a_preview_is_announced_and_then_shown(service, page):
    memo = docx.Document()
    memo.add_paragraph(prose("crane", 1))
    put(service.store, {"memo.docx": saved(memo)})
    open_as_owner(service, page)
    search(page, "crane")
    expect(page.locator(".toolbar")).to_contain_text("a preview is on its way")
    page.get_by_role("link", name="Open document").click()
    expect(page.locator(".split:not(.results) .toolbar")).to_contain_text("a preview is on its way")
    work_off(service.store, "preview")
    expect(page.locator(".sheet img")).to_be_visible()
    expect(page.locator(".toolbar")).to_contain_text("LibreOffice's preview")
