import signal
from pathlib import Path

import httpx
import psutil
import pymupdf
import pytest
from playwright.sync_api import expect

from knowledge_pipeline.api.admin.reports import report
from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, eventually, kp, kp_up, pdf_of, put, write
from knowledge_pipeline_tests.server.service import drop, needs_chromium, open_as_owner, search

pytestmark = needs_chromium
POLICY = Path(__file__).parents[2] / "samples" / "travel-policy.pdf"


def words_under(page, selector):
    """What the PDF itself says where the browser has drawn these boxes."""
    expect(page.locator(selector).first).to_be_in_viewport()
    image = page.locator(".sheet img").first
    frame, sheet = image.bounding_box(), pymupdf.open(POLICY)[int(image.get_attribute("alt").split()[1]) - 1]
    scale, words = sheet.rect.width / frame["width"], []
    for box in (element.bounding_box() for element in page.locator(selector).all()):
        left, top = box["x"] - frame["x"], box["y"] - frame["y"]
        drawn = pymupdf.Rect(left, top, left + box["width"], top + box["height"]) * scale
        words += [
            word[4] for word in sheet.get_text("words") if ((word[0] + word[2]) / 2, (word[1] + word[3]) / 2) in drawn
        ]
    return " ".join(words)


def test_a_pdf_is_dropped_becomes_ready_and_its_hit_is_boxed_over_the_right_words(store, page, tmp_path):
    with kp_up(tmp_path) as served:
        link = eventually(lambda: [word for word in served.log.read_text().split() if "#token=" in word])[0]
        page.goto(link)
        page.get_by_label("New library").fill("手册")
        page.keyboard.press("Enter")
        expect(page.locator("#alert")).to_have_text("Created the library 手册.")
        drop(page, {POLICY.name: POLICY.read_bytes(), "setup.exe": b"MZ"})
        expect(page.locator(".upload", has_text="setup.exe")).to_contain_text("not of a supported format")
        expect(page.locator(".documents .badge").first).to_have_text("ready")
        assert "token" not in page.url

        search(page, "When must I hand in my receipts?")
        cited = words_under(page, ".box.cited")
        assert "Send your claim within thirty days of coming back" in cited
        assert "Take the train" not in cited
        scores = page.locator(".hit").first.locator(":scope > .scores dt")
        expect(scores).to_have_text(["relevance", "score", "dense", "BM25"])
        search(page, "hotel per night in Chengdu")
        assert words_under(page, ".box.cited.match") == "Chengdu 450"

        asked = kp("search", "receipts", "-l", "手册", "--json", PYTHONPROFILEIMPORTTIME="1")
        assert (asked.lines[0]["document_name"], "torch" in asked.stderr) == (POLICY.name, False)

        made = served.graphql(
            """{ assetOrError(assetKey: {path: ["index"]}) { ... on Asset { assetMaterializations {
                metadataEntries { ... on UrlMetadataEntry { url } } } } } }"""
        )
        (entry,) = filter(None, made["assetOrError"]["assetMaterializations"][0]["metadataEntries"])
        page.goto(entry["url"])
        page.get_by_label("Next page").click()
        page.locator(".chunks .card", has_text="trade fair").click()
        assert "trade fair" in words_under(page, ".box.cited")

        started = psutil.Process(served.process.pid).children(recursive=True)
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(PATIENCE_SECONDS) == 0
    assert [each for each in started if each.is_running() and each.status() != psutil.STATUS_ZOMBIE] == []
    assert "Traceback" not in served.log.read_text()
    assert served.log.read_text().count(link.partition("=")[2]) == 1
    assert not (store.settings.data_dir / "service.json").exists()
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{served.api_url}/health")


def test_names_and_text_stay_text_and_a_reader_is_offered_no_way_to_write(service, page):
    markup = "<img src=x onerror=alert(1)>"
    put(service.store, {f"{markup}.txt": f"Tides {markup} are posted weekly."})
    page.goto(service.url)
    page.get_by_label("Token").fill(create_token(service.store, "default", can_write=False)[0])
    page.keyboard.press("Enter")
    expect(page.locator(".documents a")).to_have_text(f"{markup}.txt")
    assert page.locator("main img, .drop, .settings, #shelf input").count() == 0

    search(page, f"tides {markup}")
    expect(page.locator(".passage.cited")).to_have_text(f"Tides {markup} are posted weekly.")
    assert page.locator("main img").count() == 0
    page.get_by_text("Open document").click()
    expect(page.locator(".chunks .card.cited")).to_contain_text(markup)
    assert (page.locator("main img").count(), page.locator(".about button").all_inner_texts()) == (0, ["Download"])
    with page.expect_download() as download:
        page.get_by_text("Download").click()
    assert download.value.path().read_text() == f"Tides {markup} are posted weekly."


def test_an_earlier_version_is_restored_from_its_page(service, page, quick_library):
    for text in ("Meet at dawn.", "Meet at dusk."):
        put(service.store, {"a.txt": text})
    page.goto(f"{service.url}/#token={service.secret}")
    page.get_by_role("link", name="a.txt").click()
    page.get_by_text("2 versions").click()
    page.get_by_role("link", name="v1").click()
    page.get_by_text("Restore this version").click()
    expect(page.locator(".about .facts .status")).to_contain_text("pending")
    put(service.store, {})
    expect(page.locator(".passage")).to_have_text("Meet at dawn.")
    assert quick_library.documents()[0].version == 3


def test_deleting_a_failed_version_offers_to_discard_it_alone(service, page, quick_library):
    put(service.store, {"a.pdf": pdf_of("Meet at dawn.")})
    put(service.store, {"a.pdf": "%PDF-1.7\nbroken"})
    open_as_owner(service, page)
    page.get_by_role("link", name="a.pdf").click()
    for choice in ("Cancel", "Discard v2"):
        page.get_by_role("button", name="Delete", exact=True).click()
        expect(page.locator("dialog button")).to_have_text(["Cancel", "Discard v2", "Delete the document"])
        assert [(info.version, info.status) for info in quick_library.documents()] == [(2, "failed")]
        page.get_by_role("button", name=choice).click()
    expect(page.locator(".about .facts .status")).to_have_text("ready")
    assert [(info.version, info.status) for info in quick_library.documents()] == [(1, "ready")]
    search(page, "meet")
    expect(page.locator(".hit")).to_contain_text("Meet at dawn.")
    assert page.locator(".hit .warning").count() == 0


def test_a_deleted_document_is_listed_and_restored_as_it_last_answered(service, page, quick_library):
    put(service.store, {"a.pdf": pdf_of("Meet at dawn.")})
    put(service.store, {"a.pdf": "%PDF-1.7\nbroken"})
    open_as_owner(service, page)
    page.get_by_role("link", name="a.pdf").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("dialog")).to_contain_text("restored for 30 days")
    page.get_by_role("button", name="Delete the document").click()
    expect(page.locator(".about .facts .status")).to_have_text("deleted")
    assert quick_library.search("dawn") == []

    page.locator(".about").get_by_role("link", name="default").click()
    page.get_by_text("1 deleted document").click()
    expect(page.locator(".deleted li")).to_contain_text("kept until")
    page.get_by_role("button", name="Restore").click()
    expect(page.locator(".deleted")).to_be_hidden()
    put(service.store, {})
    expect(page.locator(".documents .status")).to_have_text("ready")
    assert [hit.content for hit in quick_library.search("dawn")] == ["Meet at dawn."]


def test_an_upload_says_whose_file_it_replaced(service, page, tmp_path):
    file = write(tmp_path, {"a.txt": "Meet at dawn."}) / "a.txt"
    admit(service.store, "default", [Upload.of_path("a.txt", file)])
    open_as_owner(service, page)
    drop(page, {"a.txt": b"Meet at dusk."})
    expect(page.locator(".upload")).to_contain_text("pending")
    put(service.store, {})
    expect(page.locator(".upload .warning")).to_have_text(f"It replaced the version from {file}.")


def test_a_table_hit_shows_its_caption_and_the_row_that_matches(service, page):
    table = "| Port | Tons |\n|---|---|\n| Ningbo | 12 |\n| Qingdao | 7 |"
    put(service.store, {"ports.md": f"Table 1: Cargo, in millions\n\n{table}"})
    open_as_owner(service, page)
    search(page, "Qingdao")
    card = page.locator(".hit", has=page.locator("table"))
    expect(card.locator("th, td")).to_have_text(["Port", "Tons", "Qingdao", "7"])
    expect(card).to_contain_text("Cargo, in millions")


def test_a_ready_document_shows_that_a_backfill_is_owed(service, page, quick_library):
    put(service.store, {"a.txt": "Meet at dawn."})
    quick_library.configure(chunk_size=300)
    open_as_owner(service, page)
    page.get_by_role("button", name="Backfill").click()
    expect(page.locator(".documents .status > *")).to_have_text(["ready", "queued"])
    put(service.store, {})
    expect(page.locator(".documents .status > *")).to_have_text(["ready"])


def test_the_reference_lists_every_operation(service, page):
    paths = service.client().get("/openapi.json").json()["paths"]
    page.goto(f"{service.url}/docs")
    expect(page.locator(".operation")).to_have_count(sum(map(len, paths.values())))


def test_the_link_that_dagster_gives_opens_the_librarys_report(service, page, quick_library):
    put(service.store, {"<b>bad.json": "{not json"})
    open_as_owner(service, page)
    page.goto(f"{service.url}/#/reports/default")
    expect(page.locator("#screen")).to_contain_text("default has no report yet")

    report(service.store, "default")
    page.reload()
    expect(page.get_by_role("link", name="<b>bad.json")).to_be_visible()
    expect(page.locator(".tiles")).to_have_css("display", "grid")
