"""Scores the ranking on a small library, so that a regression fails. The questions are model-labelled.

They had no part in the fit. The library has the traps of real ones: contracts from one template in files with no
telling name, reports of two years, and titles made of common words.
"""

from statistics import fmean

import pytest

from knowledge_pipeline.api.search import Question, search_library
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline_tests.installation import fresh_store, put

pytestmark = pytest.mark.slow

SUPPLIERS = {
    "Alder Castings": (90, 30),
    "Kestrel Freight": (250, 60),
    "Holm & Holm": (40, 14),
    "Pacific Dredging": (75, 45),
}
YEARS = {2030: (41, 310, "Oslo"), 2031: (47, 355, "Tromsø")}


def document(title, lead, **sections):
    return "\n\n".join(
        [f"# {title}", lead, *(f"## {name.replace('_', ' ')}\n\n{text}" for name, text in sections.items())]
    )


def contract(supplier, cap, days):
    return document(
        "Supply agreement",
        f"This agreement is made between the Buyer and {supplier} (the Supplier). {supplier} signs below.",
        Goods="The Supplier delivers the goods of each order to the Buyer's yard, at its own risk.",
        Payment=f"The Buyer pays each invoice within {days} days of receiving it.",
        Liability=f"The Supplier's liability is capped at {cap},000 euros in any one year.",
        Term="The contract renews automatically each January, unless a party gives three months' notice.",
        Law="Disputes go to the courts of Bergen.",
    )


def report(year, revenue, staff, town):
    return document(
        f"Norvik Shipping annual report {year}",
        f"Norvik Shipping presents the annual report of Norvik Shipping for {year}.",
        Results=f"Revenue was {revenue} million euros, most of it from ferries.",
        People=f"At the year's end the company had {staff} employees.",
        Offices=f"We opened a new office in {town}.",
        Outlook="Fuel prices remain the largest risk to the business.",
    )


FILES = {
    **{f"scan_004{n}.md": contract(name, *terms) for n, (name, terms) in enumerate(SUPPLIERS.items())},
    **{f"{year * 7919:x}.md": report(year, *facts) for year, facts in YEARS.items()},
    "price-list.md": document(
        "Price list", "| Item | Code | Euros |\n|---|---|---|\n| Rope | RP-220 | 14 |\n| Buoy | BY-310 | 62 |"
    ),
    "guidance-on-safety.md": document(
        "Guidance on safety",
        "This guidance applies on every quay.",
        Helmets="Wear a helmet wherever a crane is working.",
        Ice="Salt the gangway when the temperature falls below zero.",
    ),
    "handbook.md": document(
        "Staff handbook",
        "Ask your manager for guidance on anything that is not covered here.",
        Holidays="Everyone has 27 days of annual leave. Five may be carried over.",
        Sickness="Tell your manager before nine. A doctor's note is needed from the fourth day.",
        Expenses="The guidance for receipts is simple: hand them in within a month.",
        Home_office="You may work remotely on two days of each week.",
        Passwords="Reset a forgotten password at the service desk, for safety in person.",
    ),
    "制度.md": document(
        "差旅制度",
        "本制度适用于全体员工。",
        住宿="出差住宿费每晚不得超过五百元。",
        交通="六小时以内的行程应乘坐高铁二等座。",
        报销="返回后十个工作日内提交发票。",
    ),
}
QUESTIONS = {
    **{f"What is the liability cap of {name}?": f"capped at {cap},000" for name, (cap, _) in SUPPLIERS.items()},
    **{f"How soon must we pay {name}?": f"within {days} days" for name, (_, days) in SUPPLIERS.items()},
    **{f"Norvik's revenue in FY{year}": f"was {revenue} million" for year, (revenue, *_) in YEARS.items()},
    **{f"How many people worked for Norvik in {year}?": f"{staff} employees" for year, (_, staff, _) in YEARS.items()},
    "Norvik's new office in FY30": "in Oslo",
    "What is the liability cap of HnH?": "capped at 40,000",
    "List all contracts that renew automatically": "renews automatically",
    "What is the guidance for receipts?": "within a month",
    "BY-310": "Buoy",
    "How much does rope cost?": "RP-220",
    "Can I save vacation for next year?": "carried over",
    "When do I need a medical certificate?": "doctor's note",
    "how often can i work from home": "two days",
    "forgoten pasword": "service desk",
    "What should be done when it freezes?": "Salt the gangway",
    "酒店一晚最多能花多少钱": "五百元",
    "出差回来多久内要交发票": "十个工作日",
    "Which train class may I book?": "二等座",
    "吊车作业时要戴什么": "helmet",
}
UNANSWERED = [
    "What is the liability cap of Orion Freight?",
    "Norvik's revenue in FY2027",
    "Is there a company car?",
    "How do I bake sourdough bread?",
    "产假有多少天",
]


@pytest.fixture(scope="module")
def store(cluster, tmp_path_factory):
    with fresh_store(cluster, tmp_path_factory.mktemp("quality")) as store:
        configure_library(store, "default", {})
        put(store, FILES)
        yield store


def hits(store, query, **options):
    return search_library(store, "default", Question(query=query, **options)).hits


def missed(store, **options):
    return [
        query
        for query, answer in QUESTIONS.items()
        if not any(answer in h.content for h in hits(store, query, **options))
    ]


def test_the_first_hit_answers_more_often_than_that_of_either_leg(store):
    misses = {mode: missed(store, top_k=1, mode=mode) for mode in ("hybrid", "sparse", "dense")}
    assert len(misses["hybrid"]) <= 3, misses["hybrid"]
    assert len(misses["hybrid"]) < min(len(misses["sparse"]), len(misses["dense"]))


def test_three_hits_answer_nearly_all(store):
    assert len(missed(store, top_k=3)) <= 1


def test_relevance_tells_the_answered_from_the_unanswered(store):
    answered, unanswered = (
        [max(h.relevance for h in hits(store, q)) for q in each] for each in (QUESTIONS, UNANSWERED)
    )
    assert max(unanswered) < 0.5, unanswered
    assert fmean(each >= 0.5 for each in answered) >= 0.7, answered
