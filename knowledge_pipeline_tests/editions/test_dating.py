import pytest
from pydantic import TypeAdapter

from knowledge_pipeline.document import Block, BlockKind, Page, PageKind, ParsedDocument, Table
from knowledge_pipeline.editions.dating import Dating, dating_of, with_tags
from knowledge_pipeline.editions.titles import plain_title

BODY = ["A trip must be approved before it is booked."] * 80
MAIL = {"from": "ann@example.com", "date": "2026-11-03T09:00:00+01:00"}


def block(line):
    if isinstance(line, list):
        return Block(BlockKind.TABLE, table=Table(line[0], tuple(line[1:])))
    return Block(BlockKind.HEADING, line[2:], 1) if line.startswith("# ") else Block(BlockKind.PARAGRAPH, line)


def dated(*lines, name="a.md", **fields):
    return dating_of(name, ParsedDocument((Page(1, tuple(map(block, lines))),), **fields))


def told(dating):
    return f"{dating.date} {dating.date_from}"


@pytest.mark.parametrize(
    "line",
    [
        "Effective 1 March 2025.",
        "Effective date: 2025-03-01",
        "In force from Saturday, 1 March 2025",
        "Prices valid from 1 March 2025 to 28 February 2026",
        "Last updated: March 1, 2025",
        "Version 3, issued 3 February 2025, effective 1 March 2025",
        "Owner: HR | Effective: 1 March 2025 | Next review: 1 March 2027",
        "Owner: Human Resources and Facilities, second floor Effective date: 1 March 2025",
        "Approved by the board on 1 March 2025",
        "Effective 1 March 2025. Replaces the edition dated 1 May 2026.",
        "This policy replaces that of 1 January 2023 and takes effect on 1 March 2025.",
        "These rules come into force on 1 March 2025.",
        "This Agreement is made on the 1st day of March 2025 between Alder and Birch.",
        'This Agreement (the "Agreement") is entered into as of March 1, 2025, by and between Alder and Birch.',
        "Agreement no. AG-17, made on 1 March 2025 between Alder and Birch.",
        "This price list is valid from 1 March 2025.",
        "The policy is effective from 1 March 2025.",
        "Travel policy effective 1 March 2025",
        "Effective 1 March 2025, this policy replaces all earlier ones.",
        "Acme Ltd · Finance · 1 March 2025",
        "Minutes of the meeting held on 1 March 2025",
        "本合同由甲乙双方于2025年3月1日在北京签订。",
        "版本：V2.0 日期：2025年3月1日",
        "Effective date\n1 March 2025",
        "title: Travel\ndate: 2025-03-01",
        "1 March 2025",
        "Version 2.1 – 1 March 2025",
        "DRAFT for comment, 1 March 2025. Not approved.",
        "生效日期：2025年3月1日",
        "本制度自2025年3月1日起施行，原制度（2026年1月1日印发）同时废止。",
        "（2012年5月4日第三次会议通过 根据2025年3月1日第九次会议《关于修改的决定》修正）",
        [("Owner", "HR"), ("Effective date", "1 March 2025"), ("Review date", "1 March 2027")],
        [("Version", "Date", "Change"), ("1.9", "2021-01-05", "Draft"), ("1.10", "2025-03-01", "Hotels")],
    ],
    ids=str,
)
def test_a_document_has_the_date_that_it_states(line):
    assert told(dated("# Travel policy", line, *BODY, name="travel-2019.md", date="2026-01-01")) == "2025-03-01 text"


@pytest.mark.parametrize(
    "ending",
    [
        ["第三十条 本办法自二〇二五年三月一日起施行。"],
        ["本通知自发布之日起执行。", "人力资源部", "2025年3月1日"],
        ["某某有限公司 2025年3月1日"],
        ["For the board", "Leeds, 1st March 2025"],
        ["This page was last edited on 1 March 2025, at 12:11."],
    ],
)
def test_the_date_may_stand_at_the_end(ending):
    assert told(dated("# Rules", *BODY, *ending)) == "2025-03-01 text"


@pytest.mark.parametrize(
    "line",
    [
        "Hand in your claim by 1 March 2025.",
        "Deadline\n1 March 2025",
        "Date of birth: 1 March 1985",
        "Due date: 1 March 2025",
        "Next review: 1 March 2027",
        "Valid until 1 March 2027",
        "Printed on 1 March 2025",
        "This policy replaces the edition dated 1 January 2023.",
        "This guide explains the law that came into force on 1 January 2023.",
        "Manual 2.3, dated 20 December 2021, is superseded.",
        "Ann Lee will step down as the head of the company, effective 1 September 2022.",
        "Effective 1 May 2025, the canteen closes at two.",
        "As of 21 April 2023, the company had 40 shops.",
        "For the year ended 31 December 2022, sales rose by a tenth.",
        "What was the date of this approval? 28 August 2007",
        "Text.\n" * 30 + "1 Accident report, dated November 2018, and others.",
        "Smoking is banned effective 1 May 2025.",
        "本公司于2005年3月1日发布新产品。",
        "# The 2008 crisis",
        "# Roadmap to 2030",
        "报名截止日期：2025年3月1日",
        "公司成立于2005年3月1日，总部在杭州。",
        "自2025年3月1日起，食堂两点关门。",
        "根据2018年12月29日修正的劳动法，制定本制度。",
        "1 March 2025\nRain.\n2 March 2025\nSun.\n3 March 2025",
        [("Date", "Item", "Sum"), ("2025-03-01", "Tea", "3"), ("2025-03-02", "Milk", "2")],
    ],
    ids=str,
)
def test_a_date_that_is_only_mentioned_is_none(line):
    assert dated(line, *BODY).date is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hr/travel-2025 FINAL.docx", "2025 name"),
        ("minutes_2025_03_01.docx", "2025-03-01 name"),
        ("handbook 2023-2024.pdf", "2023 name"),
        ("policies/2024/travel.docx", "2024 name"),
        ("休假制度（2021版）.docx", "2021 name"),
        *(
            (name, "2020-06-01 properties")
            for name in ("Scan_20250301.pdf", "backup/2025-03/a.pdf", "Invoice 2024.pdf")
        ),
    ],
)
def test_the_name_comes_before_the_properties(name, expected):
    assert told(dated(*BODY, name=name, date="2020-06-01")) == expected


def test_a_revision_in_the_name_outdates_the_first_day_in_force():
    names = ("制度（2025年修订）.md", "制度 2025.md", "制度（2020年修订）.md")
    assert [str(dated("本制度自2021年1月1日起施行。", name=name).date) for name in names] == [
        "2025",
        *["2021-01-01"] * 2,
    ]


def test_a_scan_is_not_dated_by_its_properties():
    assert dated(*BODY, date="2020-06-01", scan_pages=(1,)).date is None


def test_a_report_has_the_end_of_its_period_and_the_label_of_its_name():
    cover = "QUARTERLY REPORT UNDER THE ACT OF 1934 For the quarterly period ended December 31, 2022"
    dating = dated(cover, *BODY, "Date: February 2, 2023", name="ACME_2023Q1_10Q.pdf", title="Filed 2019")
    assert (told(dating), dating.is_report, list(map(str, dating.labels))) == ("2022-12-31 text", True, ["2023-Q1"])
    assert [dated(title).is_report for title in ("# 2023年年度报告", "# Price list 2023")] == [True, False]


def test_a_mail_has_the_time_of_its_header_whatever_it_says():
    dating = with_tags(dated("# Draft rules", "Effective 1 March 2030.", metadata=MAIL), MAIL)
    assert (told(dating), dating.time.isoformat(), dating.is_draft) == ("2026-11-03 mail", MAIL["date"], False)
    assert TypeAdapter(Dating).validate_json(TypeAdapter(Dating).dump_json(dating)) == dating
    assert told(with_tags(dating, {"date": "2024-05"})) == "2024-05 tag"


@pytest.mark.parametrize(
    ("name", "line", "is_draft"),
    [
        *(
            (name, "Text.", True)
            for name in ("a DRAFT v3.md", "Draft travel policy.md", "制度（草案）.md", "drafts/a.md")
        ),
        *(
            ("a.md", line, True)
            for line in ("DRAFT", "Status: Draft", "Draft – do not share", "draft: true", "征求意见稿")
        ),
        *(
            ("a.md", line, True)
            for line in ("# Travel policy (draft)", "This document is a draft.", "Version 0.3 draft")
        ),
        *((name, "Text.", True) for name in ("制度_修改稿.md", "Grant - proposed.md", "Grant (Proposed).md")),
        ("Proposed works.md", "Text.", False),
        *((name, "Text.", False) for name in ("Draft beer menu.md", "Drafting guide.md", "How to draft a will.md")),
        *((name, "Text.", False) for name in ("overdraft.md", "草稿箱使用说明.md", "制度（试行）.md", "pending/a.md")),
        *(("a.md", line, False) for line in ("The draft was approved.", "Draft beer costs more.", "draft: false")),
        *(
            ("a.md", line, False)
            for line in ("Draft: 4.2 m", "1. Draft the letter.", "草案已经通过。", "Draft, then send.")
        ),
    ],
)
def test_a_draft_is_marked_as_one(name, line, is_draft):
    assert dated(line, *BODY, name=name).is_draft is is_draft


@pytest.mark.parametrize(
    ("name", "line", "expected"),
    [
        ("terms v10.md", "Text.", (10,)),
        ("terms_V2.1_final.md", "Text.", (2, 1)),
        ("手册（第三版）.md", "Text.", (3,)),
        ("drawing Rev C.md", "Text.", (3,)),
        ("a.md", "Version 9.", (9,)),
        ("a.md", "Owner: HR | Version: 1.2", (1, 2)),
        ("a.md", "版本号：V2.0", (2,)),
        ("a.md", "Install version 3 of the driver.", ()),
        ("a.md", "Version 3 of the driver is needed.", ()),
        ("prices v2024.md", "Text.", ()),
    ],
)
def test_a_version_is_read_as_numbers(name, line, expected):
    assert dated(line, name=name).version == expected


@pytest.mark.parametrize(
    ("name", "line", "is_withdrawn"),
    [
        *((name, "Text.", True) for name in ("Superseded/a.md", "Rules (obsolete).md", "【作废】制度.md", "Old/a.md")),
        *(("a.md", line, True) for line in ("SUPERSEDED - DO NOT USE", "Status: withdrawn", "本办法已废止")),
        *(("a.md", line, False) for line in ("Superseded by: n/a", "Expired food is thrown away.", "Do not use lifts")),
        *((name, "Effective 1 May 2024.", False) for name in ("Archive/a.md", "Expired stock rules.md")),
    ],
)
def test_a_withdrawn_document_is_marked_as_one(name, line, is_withdrawn):
    assert dated(line, *BODY, name=name).is_withdrawn is is_withdrawn


def test_a_sheet_is_dated_by_the_title_above_its_table():
    lines = ("# Sheet 2019", "2024年报价单", [("项目", "单价"), ("安装", "9")])
    assert told(dated(*lines, page_kind=PageKind.SHEET, date="2027-01-02")) == "2024 text"


def test_tags_overrule_the_document_unless_they_say_nothing():
    found = dated("Effective 1 March 2025.", name="a DRAFT v3.md")
    tagged = with_tags(found, {"date": "2024年5月", "status": "正式", "version": "4.1"})
    assert (told(tagged), tagged.is_draft, tagged.version) == ("2024-05 tag", False, (4, 1))
    assert with_tags(found, {"date": "soon", "status": "blue", "version": "latest"}) == found
    assert [with_tags(Dating(), {"status": each}).is_draft for each in ("Draft", "草稿", "in review")] == [True] * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Copy of travel-policy-2026 DRAFT v3", "travel-policy"),
        ("Travel_policy_2025_03_01_FINAL (2)", "Travel policy"),
        ("Travel policy - Copy", "Travel policy"),
        ("Travel policy (revised March 2025)", "Travel policy"),
        ("Travel policy, 2025 edition", "Travel policy"),
        ("Travel policy v2025-03", "Travel policy"),
        ("2023 Q3 ACME", "ACME"),
        ("3M_2018_10K", "3M 10K"),
        ("休假制度（2025年修订） - 副本", "休假制度"),
        ("2024版休假制度（征求意见稿）", "休假制度"),
        ("休假制度修订版V2.0", "休假制度"),
        ("关于印发《休假制度》的通知", "休假制度"),
        ("青禾物流有限公司休假制度", "休假制度"),
        *((text, text) for text in ("Invoice 4471", "Pump P-200", "Final exam rules", "New hire guide", "Draft beer")),
        *((text, text) for text in ("Room 2024", "Lease (Alder)", "Certificate of origin", "ISO 9001")),
    ],
)
def test_a_plain_title_is_the_same_for_each_edition(text, expected):
    assert plain_title(text) == expected


@pytest.mark.parametrize(
    ("other", "date"),
    [
        ("Claims close on 25/12/2026.", "2026-04-01"),
        ("Claims close on 12/25/2026.", "2026-01-04"),
        ("Claims close on 3 May 2026.", "2026-04-01"),
        ("Claims close on May 3, 2026.", "2026-01-04"),
        ("A meal costs up to £25.", "2026-04-01"),
        ("A meal costs up to $25.", "2026"),
        ("Claims close on 25/12/2026 or 12/26/2026.", "2026"),
    ],
)
def test_a_date_in_figures_is_read_as_the_documents_others_are_written(other, date):
    assert told(dated("Effective 01/04/2026", other)) == f"{date} text"
    assert told(dated(other, name="travel 01-04-2026.md")) == f"{date} name"


def test_a_date_with_dots_has_its_day_first():
    assert told(dated("Effective 01.04.2026")) == "2026-04-01 text"
