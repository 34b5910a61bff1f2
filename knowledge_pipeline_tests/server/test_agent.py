"""A scripted agent answers everyday questions in at most two calls, from the text that a model is shown."""

import re
import zipfile

import dagster as dg
import pandas as pd
import pytest

from knowledge_pipeline.api.sources import change_source, follow, sync_sources
from knowledge_pipeline.api.types import SourceOptions
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.integration.io_manager import DocumentIOManager
from knowledge_pipeline.integration.resources import KnowledgeBase
from knowledge_pipeline.server.mcp import build_server
from knowledge_pipeline_tests.installation import kp_here, prose, put, work_off, write
from knowledge_pipeline_tests.server.service import KB
from knowledge_pipeline_tests.server.test_mcp import results

pytestmark = pytest.mark.slow

FORM = "https://forms.example.org/badge"
ROWS = [(f"Part {n}", ("Valves", "Pumps")[n % 2], n * 7 % 1999, n * 1.25) for n in range(2_000)]
PRICES = "\n".join(["Item,Kind,Stock,Price", *(f'{a},{b},{c},"{d:,.2f}"' for a, b, c, d in ROWS)])
PRICES += f"\nTotal,,{sum(row[2] for row in ROWS)},"
CLAUSE = "This agreement renews automatically every year."
HANDBOOK = f"""# Handbook\n\n## 1 Badges\n\nIf your badge is lost, request a new one with [this form]({FORM}).
\n## 2 Travel\n\n{prose("hotel", 3)}\n\n### 2.1 Taxis\n\nTaxis need a receipt.\n\n## 3 Leave\n\nThirty days."""


def contract(number, clause):
    return f"# Contract {number}\n\nThe supplier delivers goods of grade {number}.\n\n## Term\n\n{clause}"


def told(store, tool, **arguments):
    [result] = results(build_server(store, "default"), (tool, arguments))[1]
    return result.content[0].text


def test_everyday_questions_take_at_most_two_calls(store, quick_library):
    renewing = {f"contracts/{name}.md": contract(name, CLAUSE) for name in "abcdefghijklmnopqrstuvw"}
    renewing["contracts/long.md"] = "\n\n".join(f"## Lot {n}\n\nLot {n} renews automatically." for n in range(120))
    put(store, renewing | {"contracts/fixed.md": contract(99, "It ends in May.")}, metadata={"team": "legal"})
    put(store, {"prices.csv": PRICES, "handbook.md": HANDBOOK}, metadata={"team": "office"})

    hit = told(store, "search", query="stock of valves", mode="sparse", top_k=1)
    name, table = re.search(r"\[1\] (\S+) .*part of table (\d): rows \d+-\d+ of 2001", hit).groups()
    answer = told(store, "query_table", document_name=name, table=int(table), sum=["Stock"], max=["Price"])
    assert f"| {sum(row[2] for row in ROWS)} | 2498.75 | 2000 |" in answer
    assert "default/prices.csv (v1), sheet 1, table 1, rows 1-2000" in answer
    assert "Item=Part 1999" in answer
    assert len(answer) < 400

    found = told(store, "search", query="renews automatically", mode="sparse", per_document=1)
    assert sorted(re.findall(r"\] default/(\S+)", found)) == sorted(renewing)
    assert "more matched" not in found
    assert "more matched than these 5" in told(store, "search", query="renews", per_document=2, top_k=5)

    listed = told(store, "list_documents", where=["team=office"])
    assert listed == "Documents: 2\nhandbook.md | team=office\nprices.csv | team=office"
    assert "tag team: legal (25), office (2)\nfolder: contracts (25)" in told(store, "list_documents", facets=True)

    assert "  #4 2.1 Taxis (30 characters)" in told(store, "outline", document_name="handbook.md")
    section = told(store, "read_markdown", document_name="handbook.md", section="travel")
    assert re.fullmatch(r"default/handbook.md \(v1\), 2 Travel\s+## 2 Travel.*need a receipt.\n", section, re.DOTALL)

    assert f"Link: this form <{FORM}>" in told(store, "search", query="lost badge", mode="sparse")
    assert quick_library.search("forms.example.org", mode="sparse", where=["team=legal"]) == []


def test_a_search_shows_little_but_its_passages_and_keeps_to_a_budget(store, quick_library):
    put(store, {f"manuals/{name}.txt": prose(f"crane {name}", 4) for name in ("north", "south", "east")})
    calls = [{"top_k": 12}, {"top_k": 4}, {"top_k": 12, "max_characters": 1_500}, {"top_k": 1, "context": 3}]
    _, (whole, some, cut, wide) = results(
        build_server(store, "default"), *(("search", {"query": "crane"} | each) for each in calls)
    )
    for result in (whole, some):
        text, hits = result.content[0].text, result.structured_content["hits"]
        assert len(text) <= 1.3 * sum(len(hit["content"]) for hit in hits)
        assert all(hit["content"] in text and hit["document_name"] in text for hit in hits)
    assert re.findall(r"^\[\d+\]", whole.content[0].text, re.MULTILINE) == ["[1]", "[2]", "[3]"]
    assert prose("crane north", 4) in whole.content[0].text
    assert any(prose(f"crane {name}", 4) in wide.content[0].text for name in ("north", "south", "east"))
    assert 800 < len(cut.content[0].text) <= 1_500
    assert "more did not fit" in cut.content[0].text
    assert 800 < sum(len(hit.content) for hit in quick_library.search("crane", max_characters=1_500)) <= 1_500
    with pytest.raises(UsageError, match="per_document must be"):
        quick_library.search("crane", per_document=0)


def test_a_page_that_is_full_of_links_shows_those_that_were_asked_for(store, quick_library):
    line = "The [pump {0}](https://wiki.example.org/pumps/{0}) stands in the north hall."
    text = " ".join(map(line.format, range(30))) + f" The hall has a [visitor form]({FORM})."
    put(store, {"wiki.md": text})
    [result] = results(build_server(store, "default"), ("search", {"query": "hall visitor", "mode": "sparse"}))[1]
    shown, hits = result.content[0].text, result.structured_content["hits"]
    assert len(shown) <= 1.3 * sum(len(hit["content"]) for hit in hits)
    assert f"Link: visitor form <{FORM}>" in shown
    assert shown.endswith(f"{31 - shown.count('Link: ')} more links are in read_markdown.")
    assert len({link["url"] for hit in hits for link in hit["links"]}) == 31


def test_joined_hits_have_no_text_twice_and_keep_the_warnings_of_editions(store, quick_library):
    run_on = " ".join(f"crane{n} lifts" for n in range(100))
    rules = {
        f"Travel policy {year}.md": f"# Travel policy {year}\n\nHotels may cost {year - 1900}." for year in (2023, 2025)
    }
    put(store, {"run.txt": run_on, "t.csv": "\n".join(PRICES.split("\n")[:150]), **rules})
    assert told(store, "search", query="lifts", mode="sparse").partition("\n")[2] == run_on
    table = told(store, "search", query="valves", mode="sparse")
    assert (table.count("| Item |"), table.count("| Part "), "| table 1\n" in table) == (1, 149, True)
    for more in ({}, {"per_document": 1}, {"per_document": 2, "top_k": 2}):
        assert "superseded by Travel policy 2025.md" in told(store, "search", query="hotels", mode="sparse", **more)


def test_every_listing_filters_and_says_what_exists(service, quick_library):
    put(service.store, {"hr/a.txt": "Tides.", "hr/gone.txt": "Gone."}, metadata={"team": "hr", "year": "2024"})
    put(service.store, {"it/b.txt": "Tides too."}, metadata={"team": "it"})
    put(service.store, {"board/c.txt": "Secret."}, metadata={"team": "board", "deal": "x"}, readers=["board"])
    quick_library.delete("hr/gone.txt")
    client, where = service.writer(), ["team=hr", "year>=2023"]
    reply = client.get(f"{KB}/documents", params={"where": where})
    assert ([each["name"] for each in reply.json()], reply.headers["X-Total-Count"]) == (["hr/a.txt"], "1")
    assert [len(client.get(f"{KB}/deleted", params={"folder": name}).json()) for name in ("hr", "it")] == [1, 0]
    assert [each.name for each in quick_library.documents(where={"team": "it"})] == ["it/b.txt"]
    assert [each["name"] for each in kp_here("documents", "--where", "team=it", "--json").lines] == ["it/b.txt"]
    counts = {each["key"] or each["facet"]: each["counts"] for each in client.get(f"{KB}/facets").json()}
    both = {"hr": 1, "it": 1}
    assert counts == {
        "team": both,
        "year": {"2024": 1},
        "folder": both,
        "format": {"txt": 2},
        "chunk_type": {"text": 2},
    }
    assert "hr (1); it (1)" in kp_here("facets", "--as", "").stdout

    def note(**filters):
        return client.post(f"{KB}/search", json={"query": "tides", **filters}).headers["X-Search-Note"]

    assert note(where=["deal=x"]).endswith("no document has the tag 'deal'; the tags are team (2), year (1)")
    assert note(where=["tema!=hr"]).startswith("no document has the tag 'tema'")
    assert note(where=["team=board"]).endswith("the values are hr (1), it (1)")
    assert note(folders=["board"]).endswith("the folders are hr (1), it (1)")
    assert note(chunk_types=["tabel"]).endswith("the types are text (2)")
    assert "the values are hr (1)" in kp_here("documents", "--where", "team=HR", "--as", "").stderr


def test_tables_and_sections_answer_alike_everywhere_and_stay_masked(service, quick_library):
    quick_library.configure(pii_mask=True)
    text = "# Staff\n\n| Name | Mail | Days |\n|-|-|-|\n"
    text += "| [Ann](mailto:ann@example.org) | ann@example.org | 3 |\n| Bo | | 4 |"
    put(service.store, {"staff.md": f"{text}\n\n# Rooms\n\n| Room | Seats |\n|-|-|\n| A | 9 |"})
    client, [info] = service.reader(), quick_library.documents()
    over_http = client.post(f"{KB}/documents/{info.id}/tables/query", json={"sum": ["Days"]}).json()
    assert over_http == kp_here("table", "staff.md", "--sum", "Days", "--json").lines[0]
    assert over_http["rows"] == quick_library.table("staff.md", sum="Days").rows == [{"sum(Days)": 7, "count": 2}]
    assert quick_library.table("staff.md", 1, where="Mail=ann@example.org").rows == []
    assert "say which `table`. 1: Staff (Name, Mail, Days); 2: Rooms" in kp_here("table", "staff.md").stderr
    shown = [
        kp_here("table", "staff.md", "--table", "1").stdout,
        kp_here("markdown", "staff.md", "--section", "Staff").stdout,
        client.get(f"{KB}/documents/{info.id}/markdown", params={"section": "#1"}).text,
        str(quick_library.search("Ann", mode="sparse")),
        str(quick_library.dataframes("staff.md")),
    ]
    assert [("[EMAIL]" in each, "ann@" in each) for each in shown] == [(True, False)] * 5
    assert "Seats (number)" in kp_here("tables", "staff.md").stdout
    assert kp_here("outline", "staff.md", "--json").lines == client.get(f"{KB}/documents/{info.id}/outline").json()

    context = dg.build_input_context(
        asset_key=dg.AssetKey("pages"),
        partition_key="default/staff.md@v1",
        dagster_type=dg.In(list[pd.DataFrame]).dagster_type,
    )
    staff, rooms = DocumentIOManager(KnowledgeBase()).load_input(context)
    assert (staff["Days"].sum(), staff["Mail"][1], rooms.attrs["section_title"]) == (7, "[EMAIL]", "Rooms")


def test_a_hit_has_the_address_at_which_people_know_its_document(store, quick_library, tmp_path):
    page = '<link rel="canonical" href="https://wiki.example.org/tides"><p>Tides of the wiki.</p>'
    folder = write(tmp_path / "drive", {"a b/潮#1.txt": "Tides one.", "page.html": page, "13812345678.txt": "Tides."})
    with zipfile.ZipFile(folder / "pack.zip", "w") as archive:
        archive.writestr("inner.txt", "Tides inside.")
    follow(store, "default", str(folder), SourceOptions(prefix="share"))
    sync_sources(store, "default")
    put(store, {"tagged.txt": "Tides tagged."}, metadata={"url": "https://example.org/t"})
    put(store, {"unsafe.txt": "Tides unsafe."}, metadata={"url": "javascript:alert(1)"})
    assert kp_here("source", "add", folder, "--base-url", "https://drive.example.org/d/").status == 0

    def urls():
        return {hit.url for hit in quick_library.search("tides", mode="sparse")}

    public = {f"https://drive.example.org/d/{path}" for path in ("a%20b/%E6%BD%AE%231.txt", "pack.zip")}
    public |= {"https://wiki.example.org/tides", "https://example.org/t", None}
    assert urls() == public | {"https://drive.example.org/d/13812345678.txt"}
    assert "| https://wiki.example.org/tides" in told(store, "search", query="wiki", mode="sparse")
    quick_library.configure(pii_mask=True)
    work_off(store)
    assert urls() == public
    with pytest.raises(UsageError, match="base URL"):
        change_source(store, "default", str(folder), {"base_url": "javascript:x"})
