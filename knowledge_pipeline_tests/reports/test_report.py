import csv
import io
import re
from importlib.resources import files
from statistics import fmean, median_low, pstdev

import pytest
from lxml import html

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.errors import Fault
from knowledge_pipeline.ingest.intake.sources.inbox import sweep_inbox
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.reports.page import render_page
from knowledge_pipeline.reports.spreadsheet import render_csv
from knowledge_pipeline.reports.tables import build_report, records
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline_tests.installation import kp, offer, prose, put, rows, work_off, write
from knowledge_pipeline_tests.server.service import needs_chromium

MARKUP = '<img src=x onerror="alert(1)">.md'


def refuse(store, *names):
    with store.transaction() as db:
        for name in names:
            seen.record(db, "default", "inbox", seen.SeenFile(name, "", error=Fault("unsupported", f"{name} is not")))


def cells(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_the_report_counts_a_mixed_library_and_lists_the_worst_first(store, quick_library):
    put(store, {"old.md": prose("tank"), "deleted.md": "Gone.", "data.json": '{"note": "%s"}' % ("word " * 40)})
    quick_library.delete("deleted.md")
    quick_library.configure(chunk_size=480)
    contacts = prose("staff") + " Call 13812345678 or 13912345678, or write to ann@example.com."
    put(store, {"fine.md": contacts, "tiny.txt": "Tiny.", "garbled.txt": "Mostly lost: " + "\ue000" * 120})
    put(store, {"broken.docx": b"PK\x03\x04 and no more", "data.json": "{not json"})
    offer(store, {"waiting.md": prose("valve")})
    refuse(store, "movie.mp4")

    report = build_report(store, "default")

    concerns = [(row["name"], row["concern"]) for row in records(report.worst)]
    assert concerns == [
        *[("broken.docx", "failed"), ("data.json", "failed"), ("movie.mp4", "rejected")],
        *[("garbled.txt", "damaged text"), ("tiny.txt", "errors"), ("old.md", "stale")],
    ]
    assert records(report.worst)[1].items() >= {"version": 2, "searchable_version": 1, "chunks": 1}.items()
    info = library_info(store, "default")
    assert report.totals == {
        "documents": info.documents,
        "chunks": info.chunks,
        "stale": info.stale_strategy_docs,
        "ready": 4,
        "partial": 0,
        "processing": 0,
        "pending": 1,
        "failed": 2,
        "rejected": 1,
        "with_findings": 2,
        "unread_pages": 0,
        "duplicates": 0,
        "pii_values": 3,
        "series": 0,
        "drafts_that_answer": 0,
        "changed_figures": 0,
    }
    assert records(report.formats)[0].items() >= {"format": "Markdown", "ready": 2, "pending": 1}.items()
    assert report.failures[["cause", "documents"]].to_numpy().tolist() == [["corrupt", 2], ["unsupported", 1]]
    assert {"finding": "chunk_too_short", "severity": "error", "documents": 1} in records(report.findings)
    assert records(report.stale) == [{"changed": "chunk_size", "documents": 2}]
    assert records(report.pii)[0] == {"kind": "phone", "values": 2, "documents": 1}
    lengths = [len(row["content"]) for row in rows(store, "SELECT content FROM current_chunks")]
    assert report.length_statistics == {
        "shortest": 5,
        "median": median_low(lengths),
        "mean": round(fmean(lengths)),
        "longest": max(lengths),
        "deviation": round(pstdev(lengths)),
    }
    assert records(report.chunk_lengths)[0] == {"characters": "0–49", "chunks": 1}
    assert b"13812345678" not in render_csv(report) + render_page(report, "").encode()


def test_duplicates_are_identical_files_and_documents_that_share_most_chunks(store, quick_library, embedding_server):
    footer = "\n\n" + prose("legal", 1)
    put(store, {"manual.md": prose("pump", 6) + footer, "unrelated.md": prose("valve") + footer})
    put(store, {"copy.md": prose("pump", 6) + footer, "draft.md": prose("pump", 3) + "\n\n" + prose("draft", 1)})
    Library(store, "other").configure(embedding_profile=embedding_server.profile())
    put(store, {"elsewhere.md": prose("valve") + footer}, "other")

    assert records(build_report(store, "default").duplicates) == [
        {"name": "copy.md", "duplicate_of": "manual.md", "kind": "identical file", "share": 1.0},
        {"name": "draft.md", "duplicate_of": "manual.md", "kind": "shared chunks", "share": 0.75},
    ]


def test_the_page_is_self_contained_and_shows_names_as_text(store, quick_library):
    put(store, {MARKUP: "Call 13812345678.", "副本.md": "Call 13812345678."})
    refuse(store, '"><script>x</script>')

    page = html.fromstring(render_page(build_report(store, "default"), "http://127.0.0.1:8000"))

    assert not page.xpath("//img | //script | //link | //*[@src]")
    assert page.xpath("//section[@id='lengths']//svg//rect")
    for section in ("worst", "pii", "duplicates"):
        assert {MARKUP, "副本.md"} <= {cell.text_content().strip() for cell in page.xpath(f"//*[@id='{section}']//td")}


def test_the_spreadsheet_keeps_names_text(store, library):
    risky = ["=1+1.md", "+a.md", "-a.md", "@a.md", " =a.md", "2024-03-01", "007", "1e5", "Mar-5", "TRUE"]
    plain = ["休假制度.md", "2024-03-01.pdf", 'a, "b"\nc.md', "README"]
    refuse(store, *risky, *plain, "a;=1+1;.md")

    data = render_csv(build_report(store, "default"))

    assert data.startswith(b"\xef\xbb\xbf")
    assert {row["name"] for row in cells(data)} == {*(f"'{name}" for name in risky), *plain, "a;'=1+1;.md"}
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in cells(data) for cell in row.values())


@pytest.mark.parametrize("waiting", [{}, {"a.md": "Not indexed yet."}])
def test_a_library_with_no_chunk_has_a_report_too(store, waiting):
    ensure_library(store, "default")
    offer(store, waiting)
    report = build_report(store, "default")
    assert (report.totals["documents"], report.length_statistics) == (len(waiting), {})
    assert ("no chunks yet" if waiting else "no documents yet") in render_page(report, "")
    assert len(cells(render_csv(report))) == len(waiting)


@pytest.mark.slow
def test_the_command_writes_both_files_where_it_is_told(store, quick_library, tmp_path):
    put(store, {"a.md": prose("pump")})
    [line] = kp("report", tmp_path / "new/weekly.html", "--json").lines
    assert line.items() >= {"html": str(tmp_path / "new/weekly.html"), "documents": 1, "chunks": 3}.items()
    assert {path.name for path in (tmp_path / "new").iterdir()} == {"weekly.html", "weekly.csv"}


def test_a_document_whose_file_is_now_refused_is_counted_once(store, quick_library):
    for text in ("Alpha.", ""):
        write(store.settings.data_dir / "inbox/default", {"a.md": text})
        list(sweep_inbox(store))
        work_off(store)
    report = build_report(store, "default")
    [row] = records(report.documents)
    assert row.items() >= {"status": "rejected", "cause": "empty", "searchable_version": 1}.items()
    assert report.totals.items() >= {"documents": 1, "ready": 0, "rejected": 1}.items()


@pytest.mark.parametrize("scheme", [0, 1], ids=["light", "dark"])
def test_the_colours_of_tags_have_a_contrast_of_at_least_four_and_a_half(scheme):
    def luminance(name):
        colour = re.findall(rf"--{name}: #(\w+)", (files("knowledge_pipeline.reports") / "page.html").read_text())[
            scheme
        ]
        channels = (value / 255 for value in bytes.fromhex(colour if len(colour) == 6 else colour[0] * 6))
        linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
        return 0.05 + sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    for tone in ("good", "warn", "bad", "plain", "refused", "soft"):
        darker, lighter = sorted((luminance(tone), luminance("card")))
        assert lighter / darker >= 4.5, tone


def test_an_uploaded_name_whose_file_in_the_inbox_is_refused_is_counted_once(store, quick_library):
    put(store, {"a.md": "Alpha."})
    refuse(store, "a.md")
    assert [(row["name"], row["status"]) for row in records(build_report(store, "default").documents)] == [
        ("a.md", "rejected")
    ]


def test_the_histogram_counts_chinese_as_the_check_does(store, quick_library):
    put(
        store,
        {"whole.md": "正式员工入职满一年以后，每年可以享有十五天的带薪年假，病假另计。", "scrap.md": "年假十五天。"},
    )
    report = build_report(store, "default")
    assert {"finding": "chunk_too_short", "severity": "error", "documents": 1} in records(report.findings)
    assert report.chunk_lengths["chunks"].tolist()[:2] == [1, 1]


@needs_chromium
def test_the_page_links_duplicates_and_fits_a_phone(store, quick_library, page):
    put(store, {f"{'long_name' * 9}{n}.md": "Call 13812345678." for n in range(2)} | {"broken.docx": b"PK\x03\x04"})
    page.set_viewport_size({"width": 360, "height": 740})
    page.set_content(render_page(build_report(store, "default"), "http://127.0.0.1:8000"))
    assert page.locator("#duplicates a").count() == 2
    assert "kp retry -l default" in page.locator("#needs").inner_text()
    wide = "[...document.querySelectorAll('html, section')].filter(e => e.scrollWidth > e.clientWidth).map(e => e.id)"
    assert page.evaluate(wide) == []
