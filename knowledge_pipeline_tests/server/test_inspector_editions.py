"""The inspector lists a library's series, and marks each hit that is not in force."""

from playwright.sync_api import expect

from knowledge_pipeline_tests.editions.test_search import COST, EDITIONS
from knowledge_pipeline_tests.installation import put
from knowledge_pipeline_tests.server.service import needs_chromium, open_as_owner, search

pytestmark = needs_chromium


def test_series_are_listed_and_hits_tell_their_edition(service, page, quick_library):
    put(service.store, EDITIONS)
    open_as_owner(service, page)
    page.get_by_text("1 series of editions").click()
    expect(page.locator(".editions section > small")).to_contain_text("Joined by the same title")
    expect(page.locator(".editions .badge")).to_have_text(["upcoming", "draft", "current", "superseded"])

    search(page, COST)
    expect(page.locator(".hit").first).to_contain_text("dated 2024-06-01")
    expect(page.locator(".hit").first.locator(".warning")).to_have_count(0)
    expect(page.locator(".hit", has_text="old.md").first).to_contain_text("superseded by new.md")
    expect(page.locator(".hit", has_text="plan.md").first).to_contain_text("a draft")
