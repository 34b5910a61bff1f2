"""Readers, tags and archives in the inspector: nothing changes unseen."""

from playwright.sync_api import expect

from knowledge_pipeline_tests.ingest.test_mailboxes import FIRST, REPLY
from knowledge_pipeline_tests.installation import eventually, pdf_of, put, work_off
from knowledge_pipeline_tests.parsing.office.files import zipped
from knowledge_pipeline_tests.server.service import drop, needs_chromium, open_as_owner

pytestmark = needs_chromium


def open_form(service, page):
    open_as_owner(service, page)
    page.locator(".documents").get_by_role("link", name="a.txt").click()
    page.get_by_text("Tags and readers").click()
    return (page.get_by_role("textbox", name=name) for name in ("Tags", "Readers"))


def test_lists_are_split_as_people_type_them_and_stored_values_stay_whole(service, page, quick_library):
    put(service.store, {"a.txt": "Meet at dawn."}, metadata={"note": "x, y=z"}, readers=["r;d"])
    tags, readers = open_form(service, page)
    tags.fill("note=x, y=z\nteam=ops, year=2024；地区＝华东\ntitle=Pay, perks and leave")
    readers.fill("r;d, hr; legal，人事、法务")
    page.get_by_text("Save", exact=True).click()
    expect(page.locator("#alert")).to_contain_text("Saved. Readers changed: from r;d to hr, legal")
    [info] = quick_library.documents()
    assert info.readers == ("hr", "legal", "r;d", "人事", "法务")
    assert info.metadata == {
        "note": "x, y=z",
        "team": "ops",
        "year": "2024",
        "地区": "华东",
        "title": "Pay, perks and leave",
    }


def test_the_form_reports_a_change_that_was_made_elsewhere(service, page, quick_library):
    put(service.store, {"a.txt": "Meet at dawn."}, readers=["hr", "interns"])
    _, readers = open_form(service, page)
    readers.fill("hr, interns, legal")
    quick_library.update("a.txt", readers=["hr"])
    page.get_by_text("Save", exact=True).click()
    expect(page.locator("#alert")).to_contain_text("Not saved: the readers were set to hr elsewhere")
    assert quick_library.documents()[0].readers == ("hr",)
    readers.fill("hr, legal")
    page.get_by_text("Save", exact=True).click()
    expect(page.locator(".about .facts .readers")).to_have_text("hr, legal")


def test_the_card_tells_a_change_of_readers_and_reports_each_member(service, page, quick_library):
    put(service.store, {"a.txt": "Meet at dawn."}, readers=["hr"])
    open_as_owner(service, page)
    page.get_by_label("Readers").fill("sales")
    drop(page, {"a.txt": b"Meet at dawn."})
    expect(page.locator(".upload")).to_contain_text("Readers changed: from hr to sales.")

    drop(page, {"pack.zip": zipped({"b.txt": "Beta.", "blank.txt": " ", "plan.dwg": "x"})})
    eventually(lambda: len(quick_library.documents()) == 3)
    work_off(service.store)
    expect(page.locator(".upload .members .badge")).to_have_text(["ready", "failed", "rejected"])
    expect(page.locator(".upload .members li").last).to_contain_text("is not of a supported format")


def test_a_dropped_mailbox_has_a_line_for_each_message(service, page, quick_library):
    open_as_owner(service, page)
    drop(page, {"inbox.mbox": (FIRST + REPLY).encode()})
    expect(page.locator(".upload .members li")).to_contain_text(["2026-02-01_", "2026-02-02_"])
    work_off(service.store)
    page.locator(".upload .members a, .documents a").get_by_text("2026-02-02_").first.click()
    expect(page.get_by_text("340 a week").first).to_be_visible()


def test_the_screen_says_who_reads_the_earlier_version_while_a_new_one_has_failed(service, page):
    for name, readers in (("a.pdf", ["hr"]), ("b.pdf", ["hr", "legal"])):
        put(service.store, {name: pdf_of("Meet at dawn.")}, readers=readers)
        put(service.store, {name: "%PDF-1.7\nbroken"}, readers=["legal"])
    open_as_owner(service, page)
    expect(page.locator(".documents .warning")).to_have_text(
        ["v1 answers nobody until the newer version is published or discarded.", "v1 still answers searches for legal."]
    )
    page.locator(".documents").get_by_role("link", name="a.pdf").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Discard v2").click()
    expect(page.locator("#alert")).to_have_text("Readers changed: version 1 answers hr again.")
