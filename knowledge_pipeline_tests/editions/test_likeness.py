"""Which documents are editions of one another."""

import pytest

from knowledge_pipeline.editions.figures import changed_figures
from knowledge_pipeline.editions.likeness import fingerprint_of, shared_text
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import Limits
from knowledge_pipeline_tests.editions.documents import chinese_rules, van_rules
from knowledge_pipeline_tests.installation import write

OLD, OLD_CHINESE = van_rules(20, "Effective 1 May 2021."), chinese_rules(1, "自2021年5月1日起施行。")


def agreement(opening, title="Hire agreement"):
    return van_rules(20, opening, title)


def are_editions(folder, first, second):
    write(folder, dict([first, second]))
    parsed = ((name, parse_file(name, ParseRequest(folder / name, Limits()))) for name, _ in (first, second))
    one, other = (fingerprint_of(*each) for each in parsed)
    return bool(one.keys & other.keys and shared_text(one, other))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("other/scan_17.md", van_rules(35, "In force from 2 June 2024. Approved by Ines Duarte.")),
        ("Copy of vans DRAFT v3.md", van_rules(35, "DRAFT for comment", "Van Rules 2026 (draft)")),
        (
            "b.md",
            van_rules(35, "Status: final", more="\n## Fuel\n\nFill the tank in Leeds or York before you return.\n"),
        ),
        ("b.md", van_rules(35, "Published 1 March 2024\n\nApplies from 1 July 2024")),
        ("b.md", "# Van rules\n\nThese rules replace those of 2021.\n\nNobody drives for pleasure any more."),
        ("b.txt", van_rules(35, "Version 2").replace("## ", "").replace("# ", "")),
        ("b.html", "<h1>Van rules</h1>" + "".join(f"<p>{each}</p>" for each in OLD.replace("#", "").split("\n\n")[2:])),
    ],
)
def test_an_edition_is_found_whatever_its_name_marks_or_format(tmp_path, name, text):
    assert are_editions(tmp_path, ("vans-2021.md", OLD), (name, text))


def test_a_chinese_edition_is_found(tmp_path):
    new = chinese_rules(2, "自2024年6月1日起施行。批准人：周敏", "车辆借用办法（2024年修订）")
    assert are_editions(tmp_path, ("旧/用车.md", OLD_CHINESE), ("新/scan_3.md", new))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OLD, van_rules(20, "Effective 1 May 2024.", "Van rules for contractors")),
        (OLD, OLD_CHINESE),
        (
            OLD,
            "# Van rules\n\nEffective 1 May 2024.\n\nWash each van on Fridays, and park it with its nose to the wall.",
        ),
        tuple(
            agreement(f"This agreement is made between the Depot and {name}.") for name in ("Kestrel Ltd", "Osprey plc")
        ),
        tuple(agreement(line) for line in ("Hirer: Kestrel Joinery", "Hirer: Osprey Roofing")),
        tuple(agreement(f"Lease.\n\nA van is let.\n\nThe premises are in {town}.") for town in ("Leeds", "York")),
        tuple(agreement(line, "Job description") for line in ("Position: night porter", "Position: day porter")),
        tuple(agreement(f"Invoice No. {number}", "Invoice") for number in (4471, 4472)),
        tuple(van_rules(20, "Version 1", f"Pump {model} manual") for model in ("P-200", "P-300")),
        tuple(van_rules(20, f"These rules hold at the {town} depot.") for town in ("Leeds", "Bristol")),
        tuple(chinese_rules(1, f"甲方：总务部\n\n乙方：{name}", "租车合同") for name in ("青禾物流", "远帆建材")),
        tuple(
            chinese_rules(1, f"本合同由总务部与{name}有限公司签订。", "租车合同") for name in ("青禾物流", "远帆建材")
        ),
        tuple(chinese_rules(1, "自2024年起施行。", f"{town}分公司车辆借用办法") for town in ("成都", "武汉")),
    ],
)
def test_another_subject_title_language_or_text_makes_no_edition(tmp_path, first, second):
    assert not are_editions(tmp_path, ("2021/rules.md", first), ("2024/rules.md", second))


@pytest.mark.parametrize(
    "names",
    [("HR/UK/vans.md", "HR/Germany/vans.md"), ("上海/vans.md", "成都/vans.md"), ("vans.md", "vans - hauliers.md")],
)
def test_a_variant_for_another_place_or_audience_is_no_edition(tmp_path, names):
    later = van_rules(35, "Effective 1 May 2024.", more="\nHauliers pay by card.")
    assert are_editions(tmp_path, ("Archive/vans.md", OLD), ("HR/UK/vans.md", later))
    assert not are_editions(tmp_path, (names[0], OLD), (names[1], later))


def test_the_issues_of_a_periodical_may_name_other_people_and_places(tmp_path):
    news = {"March": "Leeds", "April": "York"}
    issues = [(f"Fleet {m} 2024.md", van_rules(20, f"In {m} a van went to {town}.")) for m, town in news.items()]
    assert are_editions(tmp_path, *issues)


def test_figures_are_compared_in_sentences_that_are_otherwise_the_same():
    earlier = [("a", "3.1 A van costs 20 cents. Book 1 day ahead."), ("b", "| Leeds | 1,200 | 4 |\n年假为五天。")]
    later = [
        ("c", "Wash it 2 times.\n3.2 A van costs 20 cents."),
        ("d", "| Leeds | 1200 | 5 |\n年假为十天。Book 2 day ahead."),
    ]
    changed = changed_figures(earlier, later)
    assert (changed.figures, changed.first_chunk) == (3, "d")
