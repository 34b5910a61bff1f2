"""Search answers from the edition that a question means, and each hit tells of its own."""

from functools import partial

import pytest

from knowledge_pipeline.api.citations import citation
from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline.api.library import Library, Workspace
from knowledge_pipeline.api.workspaces import configure_workspace
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.reports.page import render_page
from knowledge_pipeline.reports.tables import build_report
from knowledge_pipeline_tests.editions.documents import chinese_rules, mail, van_rules
from knowledge_pipeline_tests.installation import kp_here, put

COST = "What do private trips cost a kilometre"
EDITIONS = {
    "new.md": van_rules(35, "Effective 1 June 2024."),
    "old.md": van_rules(20, "Effective 1 May 2021.", more="\n## Trailers\n\nA trailer needs a towing certificate.\n"),
    "plan.md": van_rules(50, "DRAFT for comment, 3 March 2025."),
    "next.md": van_rules(60, "Effective 1 January 2099."),
}


@pytest.fixture
def vans(store, quick_library):
    put(store, EDITIONS | {"lunch 2022.md": "# Lunch\n\nSoup is served at noon, at no cost."})
    return quick_library


def first(library, query, **options):
    return library.search(query, **options)[0].document_name


def statuses(library, **options):
    return [{each.name: each.status for each in series.editions} for series in library.editions(**options)]


@pytest.mark.parametrize("mode", ["hybrid", "sparse", "dense"])
def test_a_question_gets_the_edition_that_it_means(vans, mode):
    wanted = {"?": "new.md", " in 2022?": "old.md", " at present?": "new.md", " in the draft?": "plan.md"}
    wanted |= {" vans 2021 rules": "old.md", " for room 2022?": "new.md"}
    wanted |= {" under the previous rules?": "old.md", " in the upcoming edition?": "next.md"}
    assert {words: first(vans, COST + words, mode=mode) for words in wanted} == wanted
    changed = vans.search("How has the cost of private trips a kilometre changed over time?", mode=mode, top_k=2)
    assert [hit.document_name for hit in changed] == ["new.md", "old.md"]


def test_a_comparison_of_two_named_years_brings_in_no_other_edition(vans):
    [hit] = vans.search("How did the cost of private trips a kilometre change from 2020 to 2021?", top_k=1)
    assert hit.document_name == "old.md"


def test_a_year_means_the_annual_report_and_a_quarter_its_own(store, quick_library):
    figures = "\n\nNorvane sold robots. Its revenue was {} million."
    figures += "".join(f"\n\n## Hall {n}\n\nHall {n} was swept, painted and then inspected." for n in range(12))
    annual, quarter = "# Norvane annual report 2022" + figures.format(90), "# Norvane results" + figures.format(21)
    put(store, {"scan_0042.md": annual, "Norvane_2022Q2.md": quarter, "lunch.md": "Soup is served at noon."})
    questions = ("Norvane revenue in FY2022", "Norvane revenue in FY22", "Norvane revenue in Q2 2022")
    assert [first(quick_library, each) for each in questions] == ["scan_0042.md", "scan_0042.md", "Norvane_2022Q2.md"]


def test_a_citation_marks_an_edition_that_is_not_yet_in_force(vans):
    cited = {hit.document_name: citation(as_json(hit)) for hit in vans.search(COST)}
    assert [name for name, words in cited.items() if "upcoming" in words] == ["next.md"]


def test_an_older_edition_answers_where_it_alone_has_the_text_and_says_so(vans):
    [hit] = vans.search("Does a trailer need a towing certificate?", top_k=1)
    assert (hit.document_name, hit.date, hit.is_draft, hit.superseded_by) == ("old.md", "2021-05-01", False, "new.md")
    assert "old.md (v1, 2021-05-01, superseded by new.md)" in citation(as_json(hit))
    [hit] = vans.search(COST + " in 2022?", top_k=1)
    assert (hit.missing, hit.relevance > 0.5) == ((), True)
    assert {hit.document_name for hit in vans.search(COST) if hit.is_draft} == {"plan.md"}


def test_the_edition_in_force_is_found_among_more_editions_than_there_are_candidates(store, quick_library):
    put(store, {f"{year}.md": van_rules(year, f"Effective 1 May {year}.") for year in range(2001, 2021)})
    put(store, {"last.md": van_rules(9, "Effective 1 May 2021.").replace("Private trips cost", "Private trips are")})
    assert first(quick_library, COST, mode="sparse", top_k=1) == "last.md"


def test_an_edition_in_force_does_not_go_before_one_that_has_the_name_asked_for(store, quick_library):
    more = "\n## Depots\n\nVans are collected from the depot in {} before nine.\n"
    put(store, {"old.md": van_rules(20, "Effective 1 May 2021.", more=more.format("Leeds"))})
    put(store, {"new.md": van_rules(35, "Effective 1 May 2024.", more=more.format("Bristol"))})
    questions = ("When are vans collected from the depot?", "When are vans collected from the depot in Leeds?")
    assert [first(quick_library, each) for each in (*questions, "Do private trips cost 20 cents?")] == [
        "new.md",
        "old.md",
        "new.md",
    ]


def test_the_last_edition_that_has_a_sentence_answers_for_it(store, quick_library):
    for year, more in ((2021, " Tolls are refunded up to 5."), (2022, " Tolls are refunded up to 9."), (2023, "")):
        text = van_rules(20, f"Effective 1 May {year}.").replace("photographs of it.", f"photographs of it.{more}")
        put(store, {f"{year}.md": text})
    assert first(quick_library, "Are tolls refunded?") == "2022.md"


def test_a_rewritten_edition_answers_in_its_own_words(store, library):
    rewritten = (
        "Effective 1 May 2024. These rules replace the last.\n\nFor a private journey the cost is a euro a kilometre."
    )
    put(store, {"old.md": EDITIONS["old.md"], "new.md": f"# Van rules\n\n{rewritten}"})
    questions = (COST, "Does a trailer need a towing certificate?")
    assert [first(library, each) for each in questions] == ["new.md", "old.md"]


def test_series_follow_deletions_new_versions_and_filters(store, vans):
    assert statuses(vans) == [{"next.md": "upcoming", "plan.md": "draft", "new.md": "current", "old.md": "superseded"}]
    assert first(vans, COST, where={"date": {"<": 2024}}) == "old.md"
    vans.delete("new.md")
    assert (first(vans, COST), vans.search(COST)[0].superseded_by) == ("old.md", None)
    put(store, {"plan.md": van_rules(50, "Effective 3 March 2025."), "next.md": "# Parking\n\nPark in the yard."})
    assert statuses(vans) == [{"plan.md": "current", "old.md": "superseded"}]


def test_a_caller_learns_nothing_of_an_edition_that_it_may_not_read(vans):
    for name in ("new.md", "plan.md", "next.md"):
        vans.update(name, readers=["board"])
    [hit] = vans.search(COST, groups=["staff"], top_k=1, explain=True)
    assert (hit.document_name, hit.superseded_by, "edition" in hit.explanation) == ("old.md", None, False)
    assert vans.editions(groups=["staff"]) == []


def test_a_tag_names_no_hidden_or_masked_document(store, quick_library):
    quick_library.configure(pii_mask=True)
    put(store, {f"vans 13812345678 {name}": EDITIONS[name] for name in ("old.md", "new.md")})
    put(store, {"merger.md": "The depots merge."}, readers=["board"])
    put(store, {"notice.md": "The charge is waived."}, metadata={"amends": "merger.md; vans 13812345678 new.md"})

    def seen(**options):
        calls = (quick_library.editions, quick_library.documents, partial(quick_library.search, "charge"))
        return [[secret in repr(call(**options)) for secret in ("merger", "13812345678")] for call in calls]

    assert (seen(), seen(groups=["staff"])) == ([[True, True]] * 3, [[False, False]] * 3)


def test_tags_have_the_last_word_and_can_be_taken_back(store, vans):
    for name, tags, wanted in (
        ("plan.md", {"status": "final"}, "plan.md"),
        ("new.md", {"status": "Withdrawn"}, "old.md"),
        ("old.md", {"date": "2025-09-01"}, "old.md"),
        ("old.md", {"replaces": "new.md"}, "old.md"),
    ):
        vans.update(name, metadata=tags)
        assert first(vans, COST) == wanted
        vans.update(name, metadata=dict.fromkeys(tags))
        assert first(vans, COST) == "new.md"

    vans.update("old.md", metadata={"series": "none"})
    assert ["old.md" in series for series in statuses(vans)] == [False]
    put(store, {"fleet.md": "# Fleet guide\n\nEffective 1 May 2025.\n\nPrivate trips are no longer allowed."})
    for name in ("fleet.md", "new.md"):
        vans.update(name, metadata={"series": "Vans"})
    assert [(series["fleet.md"], series["new.md"]) for series in statuses(vans)] == [("current", "superseded")]
    assert "the tag `series`" in vans.editions()[0].reason
    vans.update("fleet.md", metadata={"series": None})
    assert [series.name for series in vans.editions()] == ["new.md"]


def test_an_amendment_comes_with_the_text_that_it_amends(store, vans):
    fillers = {f"{number}.md": f"Private trips by bicycle number {number} cost nothing." for number in range(12)}
    put(store, fillers)
    put(store, {"notice.md": "From July the charge is waived."}, metadata={"amends": "new.md; gone.md"})
    hits = vans.search(COST, mode="hybrid", top_k=2)
    assert {hit.document_name: hit.amended_by for hit in hits} == {"new.md": ("notice.md",), "notice.md": ()}
    assert "names gone.md, which is not searchable" in kp_here("editions").stderr


def test_the_last_message_that_says_something_answers_for_its_thread(store, quick_library):
    messages = {
        "3.eml": mail(3, 6, "Thanks, noted!"),
        "4.eml": mail(4, 7, "Thanks a lot, that sounds good to me. Is there lunch at the stock count?\n\n-- \nTel 555"),
        "1.eml": mail(1, 4, "The stock count is on 8 April.", "Stock count"),
        "2.eml": mail(2, 5, "The auditors are away, so make it 15 April.\n\n> The stock count is on 8 April."),
        "other.eml": mail(9, 7, "The stock room is locked at night.", "Stock count", refers_to=9),
    }
    put(store, messages)
    assert first(quick_library, "When is the stock count on?") == "2.eml"
    assert [sorted(series) for series in statuses(quick_library)] == [["1.eml", "2.eml", "3.eml", "4.eml"]]


def test_chinese_editions(store, quick_library):
    files = {"甲.md": chinese_rules(1, "自2021年5月1日起施行。"), "乙.md": chinese_rules(2, "自2024年6月1日起施行。")}
    put(store, files | {"丙（征求意见稿）.md": chinese_rules(3, "2025年3月")})
    questions = ("因私用车每公里收多少钱", "2022年因私用车每公里收多少钱")
    assert [first(quick_library, question, mode="sparse") for question in questions] == ["乙.md", "甲.md"]


def test_a_passage_that_answers_goes_before_those_of_a_lower_priority(store, library):
    errata = Library(store, "errata")
    errata.configure(visual=False)
    advice = {f"{n}.md": f"To clean the filter of pump model {n}, rinse the filter with petrol." for n in "ABCDEF"}
    put(store, advice)
    put(
        store,
        {"ban.md": "Never clean the pump filter with petrol.", "other.md": "Page 9 has a wrong phone number."},
        "errata",
    )
    configure_workspace(store, "pumps", {}, {"default": 0, "errata": 100})
    hits = Workspace(store, "pumps").search("How do I clean the pump filter?")
    assert [(hit.document_name, hit.priority) for hit in (hits[0], hits[-1])] == [("ban.md", 100), ("other.md", 100)]


def test_a_workspaces_conditions_hold_beside_a_searchs_own(store, vans):
    configure_workspace(store, "depot", {"where": "date<2025; date>=2000"}, {"default": 0})
    workspace = Workspace(store, "depot")
    assert {hit.document_name for hit in workspace.search(COST)} == {"new.md", "old.md", "lunch 2022.md"}
    assert {hit.document_name for hit in workspace.search(COST, where=["date>=2024"])} == {"new.md"}
    with pytest.raises(UsageError, match="cannot be understood"):
        configure_workspace(store, "depot", {"where": "date"})


def test_the_report_shows_series_drafts_and_changed_figures_but_no_text(store, vans):
    put(store, {"Bicycle rules DRAFT.md": "# Bicycle rules\n\nA bicycle may be borrowed for a day."})
    report = build_report(store, "default")
    [row] = report.series.to_dict("records")
    assert (row["name"], row["editions"], row["earlier"], row["changed_figures"]) == ("new.md", 4, "old.md", 1)
    assert list(report.drafts["name"]) == ["Bicycle rules DRAFT.md"]
    [chunk] = [hit.chunk_id for hit in vans.search(COST, top_k=1)]
    page = render_page(report, "http://127.0.0.1:8000")
    assert (f"?chunk={chunk}" in page, "kilometre" in page) == (True, False)


def test_a_name_of_one_edition_leads_to_the_one_that_was_in_force(store, library):
    put(store, {"scan_1.md": EDITIONS["old.md"], "Fleet.md": EDITIONS["new.md"]})
    put(store, {"Parking 2022.md": "# Parking 2022\n\nParking in the yard costs nothing."})
    [hit] = library.search("What did private Fleet trips cost in 2022?", top_k=1, explain=True)
    assert (hit.document_name, hit.explanation["document"] > 0.2) == ("scan_1.md", True)


def test_a_folder_named_for_a_country_chooses_its_variant(store, library):
    put(
        store,
        {f"{place}/Van rules.md": van_rules(n, "Version 1") for n, place in enumerate(("Ireland", "Iceland", "UK"))},
    )
    assert [first(library, f"Van rules in {place}") for place in ("Ireland", "the UK")] == [
        "Ireland/Van rules.md",
        "UK/Van rules.md",
    ]


def test_minutes_are_superseded_only_by_those_of_the_same_meeting(store, quick_library):
    minutes = partial(van_rules, title="Minutes of the fleet committee")
    march, april = "Date: 3 March 2025", "Date: 7 April 2025"
    put(store, {"a v1.md": minutes(20, march), "a v2.md": minutes(21, march), "b.md": minutes(35, april)})
    successors = {hit.document_name: hit.superseded_by for hit in quick_library.search(COST)}
    assert successors == {"a v1.md": "a v2.md", "a v2.md": None, "b.md": None}
    assert first(quick_library, f"{COST} in the latest minutes?") == "b.md"
