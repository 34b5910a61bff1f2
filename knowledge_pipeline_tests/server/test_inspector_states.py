"""What the inspector says when something is not as a user would assume."""

import docx
import pptx
import pytest
from playwright.sync_api import expect

from knowledge_pipeline.parsing.office.libreoffice import libreoffice
from knowledge_pipeline_tests.installation import pdf_of, prose, put, work_off
from knowledge_pipeline_tests.parsing.office.files import saved
from knowledge_pipeline_tests.server.service import drop, needs_chromium, open_as_owner, search, serving

pytestmark = needs_chromium


def test_the_row_of_a_corrupt_second_version_says_that_the_first_answers(service, page):
    put(service.store, {"a.pdf": pdf_of("Meet at dawn.")})
    put(service.store, {"a.pdf": "%PDF-1.7\nbroken"})
    open_as_owner(service, page)
    expect(page.locator(".documents .warning")).to_have_text("v1 still answers searches.")


def test_an_older_version_shows_its_text_and_a_page_that_is_not_there_says_so(service, page):
    for text in ("Meet at dawn.", "Meet at dusk."):
        put(service.store, {"a.md": text})
    open_as_owner(service, page)
    page.goto(f"{service.url}/#/documents/1")
    expect(page.locator(".sheet")).to_have_text("Meet at dawn.")
    page.goto(f"{service.url}/#/documents/2?page=99")
    expect(page.locator(".split")).to_contain_text("a.md has no page 99; its pages are 1 to 1")
    page.get_by_text("Go to its first page").click()
    expect(page.locator(".sheet")).to_have_text("Meet at dusk.")


def test_a_table_with_no_matching_row_is_shown_whole(service, page):
    put(service.store, {"a.md": "| City | Limit |\n|---|---|\n| Beijing | 600 |\n| Shanghai | 650 |"})
    open_as_owner(service, page)
    search(page, "上海的住宿标准")
    expect(page.locator(".hit td")).to_have_text(["Beijing", "600", "Shanghai", "650"])


def test_the_settings_form_shows_what_holds_and_reports_a_conflict(service, page, quick_library):
    open_as_owner(service, page)
    page.get_by_text("Settings").click()
    size, overlap, save = (
        page.get_by_label("Chunk size"),
        page.get_by_label("Overlap"),
        page.get_by_text("Save", exact=True),
    )
    overlap.fill("20")
    quick_library.configure(chunk_size=300)
    save.click()
    expect(page.locator("#alert")).to_have_text("Saved.")
    expect(size).to_have_value("300")

    size.fill("700")
    quick_library.configure(chunk_size=400)
    save.click()
    expect(page.locator("#alert")).to_contain_text("Not saved: chunk_size was set to 400 elsewhere")
    page.get_by_label("Strategy").select_option("contextual")
    save.click()
    expect(page.locator("#alert")).to_contain_text("Saved. No LLM is set, so contextual falls back to recursive.")
    expect(page.locator(".facts")).to_contain_text("no LLM is set")
    held = service.owner().get("/api/v1/kb/default").json()
    assert (held["chunk_size"], held["chunk_overlap"]) == (700, 20)


def test_a_backfill_shows_its_progress_and_its_end(service, page, quick_library):
    put(service.store, {"a.txt": "Meet at dawn.", "b.txt": "Meet at dusk."})
    quick_library.configure(chunk_size=300)
    open_as_owner(service, page)
    page.get_by_role("button", name="Backfill").click()
    expect(page.locator(".facts .step")).to_have_text("backfill: 0 of 2")
    work_off(service.store)
    expect(page.locator("#alert")).to_have_text("The backfill has ended.")
    assert page.locator(".facts .step, .facts .warning").count() == 0


def test_a_restart_of_the_server_asks_to_sign_in_and_clears_the_uploads(store, quick_library, page):
    with serving(store) as service:
        open_as_owner(service, page)
        drop(page, {"a.txt": b"Meet at dawn."})
        expect(page.locator(".documents .status")).to_contain_text("pending")
    with serving(store, service.port):
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert page.locator(".upload").count() == 0
        expect(page.locator("#alert")).to_be_hidden()


def test_a_name_of_spaces_gets_a_message(service, page):
    open_as_owner(service, page)
    expect(page.locator(".drop")).to_be_visible()
    page.get_by_label("New library").fill("   ")
    page.keyboard.press("Enter")
    expect(page.locator("#alert")).to_contain_text("A library needs a name")


@pytest.mark.skipif(libreoffice() is None, reason="LibreOffice is not installed")
def test_a_hit_shows_a_slides_notes_and_a_word_files_preview_page(service, page):
    deck, memo = pptx.Presentation(), docx.Document()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Harbour plan", "Mention the dredging."
    memo.add_paragraph(prose("crane", 1))
    memo.add_page_break()
    memo.add_paragraph(prose("tide", 1))
    put(service.store, {"deck.pptx": saved(deck), "memo.docx": saved(memo)})
    work_off(service.store, "preview")
    open_as_owner(service, page)
    expect(page.locator(".documents tr", has_text="memo.docx").locator("td").nth(3)).to_have_text("")

    search(page, "dredging")
    expect(page.locator(".sheet.notes")).to_have_text("Notes: Mention the dredging.")
    assert (page.locator(".sheet img").count(), page.locator(".box").count()) == (1, 0)
    search(page, "tide")
    expect(page.locator(".hit small").first).to_have_text("preview page 2")


def test_readers_and_tags_are_given_shown_changed_and_filtered_by(service, page, quick_library):
    put(service.store, {"old/b.txt": "Meet at dusk."}, metadata={"year": "2020"})
    open_as_owner(service, page)
    page.get_by_label("Readers").fill("hr, legal")
    page.get_by_label("Tags").fill("year=2030\ndraft=yes")
    drop(page, {"a.txt": b"Meet at dawn."})
    expect(page.locator(".documents .readers")).to_have_text("hr, legal")
    work_off(service.store)

    page.locator(".documents").get_by_role("link", name="a.txt").click()
    page.get_by_text("Tags and readers").click()
    page.get_by_role("textbox", name="Readers").fill("hr")
    page.get_by_role("textbox", name="Tags").fill("year=2031")
    page.get_by_text("Save", exact=True).click()
    expect(page.locator(".about .facts .readers")).to_have_text("hr")
    assert quick_library.documents()[0].metadata == {"year": "2031"}

    search(page, "meet")
    expect(page.locator(".hit")).to_have_count(2)
    for label, value, name in (
        ("Where", "year>=2030", "a.txt"),
        ("Folder", "old", "old/b.txt"),
        ("As groups", "it", "old/b.txt"),
    ):
        page.locator(".filters").evaluate("details => details.open = true")
        for field in page.locator(".filters input").all():
            field.fill("")
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        expect(page.locator(".hit > strong")).to_have_text([name])
        expect(page.get_by_label(label)).to_have_value(value)


def test_a_hit_on_two_pages_opens_at_the_one_with_the_words(service, page):
    put(service.store, {"port.pdf": pdf_of("Cranes lift the cargo.", "Tides turn twice a day.")})
    open_as_owner(service, page)
    for query, number in (("When does the tide turn?", 2), ("crane", 1)):
        search(page, query)
        expect(page.locator(".sheet img").first).to_have_attribute("alt", f"Page {number}")
        assert page.get_by_text("Open document").get_attribute("href").endswith(f"page={number}")


def test_a_hit_shows_what_it_lacks_and_why_it_has_its_score(service, page):
    put(service.store, {"orders.md": "Order 5182 was shipped in June."})
    open_as_owner(service, page)
    search(page, "order 5128")
    expect(page.locator(".hit .warning")).to_have_text("Not in this document: 5128")
    page.get_by_text("Why this score").click()
    expect(page.locator(".explanation dt", has_text="coverage")).to_be_visible()
