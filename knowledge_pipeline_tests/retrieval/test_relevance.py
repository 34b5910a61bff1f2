"""Near misses, spelling notes and explanations, with the default model."""

import pytest

from knowledge_pipeline.api.search import Question, search_library
from knowledge_pipeline.api.tokens import OPERATOR
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline_tests.installation import fresh_store, kp_here, put

pytestmark = pytest.mark.slow

FILES = {
    "pay.md": "The hourly wage of Mira Lindberg is 31 euros.",
    "visa.md": "A work visa for Austria takes six weeks.",
    "abroad.md": "| Country | Daily allowance |\n|---|---|\n| Slovenia | 44 |\n| Sweden | 71 |",
    "order.md": "Order 5182 was shipped on 9 June.",
    "harvest.md": "In 2029 the harvest was 70 tonnes of barley.",
    "仓库.md": "成都仓库的月租金是八千元。",
    "运输.md": "天津海川物流有限公司的运费是每吨九十元。",
    "Contracts/gate.md": "Badge KT-5190 opens the gate. The contact is the warden, Owen Prys.",
    "boiler.md": "The maintenance of the boiler is due each autumn.",
    "leave.md": "Everyone gets 25 days of paid time off.",
    "dock.md": "# Brisling Marine\n\nThese terms bind Brisling Marine.\n\n# Notice\n\nThe notice period is two months.",
}


@pytest.fixture(scope="module")
def store(cluster, tmp_path_factory):
    with fresh_store(cluster, tmp_path_factory.mktemp("relevance")) as store:
        configure_library(store, "default", {})
        put(store, FILES)
        crowd = "\n\n".join(f"# Lot {n}\n\nThe zirconium of lot {n} is kept in the vault." for n in range(120))
        put(store, {"secret.md": f"Ask Mira Lindborg.\n\n{crowd}"}, readers=["board"])
        yield store


def ask(store, query, **options):
    return search_library(store, "default", Question(query=query, **options), OPERATOR.acting_for(["staff"]))


@pytest.mark.parametrize("mode", ["hybrid", "sparse", "dense"])
@pytest.mark.parametrize(
    ("query", "document", "missing"),
    [
        ("What is the hourly wage of Mira Lindborg?", "pay.md", "Lindborg"),
        ("How long does a work visa for Australia take?", "visa.md", "Australia"),
        ("hourly wage of maja lindberg", "pay.md", "maja"),
        ("daily allowance for slovakia", "abroad.md", "slovakia"),
        ("When was order 5128 shipped?", "order.md", "5128"),
        ("How large was the barley harvest in 2027?", "harvest.md", "2027"),
        ("重庆仓库的月租金是多少", "仓库.md", "重庆"),
        ("海远物流的运费是多少", "运输.md", "海远"),
    ],
)
def test_a_near_miss_says_what_it_lacks_and_is_not_relevant(store, query, document, missing, mode):
    hit = ask(store, query, mode=mode).hits[0]
    assert (hit.document_name, hit.missing, hit.relevance < 0.5) == (document, (missing,), True)
    refused = ask(store, query, mode=mode, min_relevance=0.5)
    assert not refused.hits
    assert f"lacks {missing}" in refused.note


def test_a_name_in_lower_case_is_no_typing_error(store):
    assert ask(store, "hourly wage of mira lindborg").hits[0].missing == ("lindborg",)


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("What is the hourly wage of Mira Lindberg?", "31 euros"),
        ("When was order 5182 shipped?", "9 June"),
        ("When is the boiler's Maintanance due?", "each autumn"),
        ("How many days of PTO do I get?", "25 days"),
        ("What is the notice period of Brisling Marine?", "two months"),
        ("What is the monthly rent of the Chengdu warehouse?", "八千元"),
        ("海川物流的运费是多少", "九十元"),
        ("KT-5190", "opens the gate"),
        ("Owen Prys", "the warden"),
    ],
)
def test_the_same_question_in_other_letters_or_words_is_answered(store, query, answer):
    hit = ask(store, query, min_relevance=0.5).hits[0]
    assert (answer in hit.content, hit.missing) == (True, ())


def test_a_search_says_that_it_corrected_a_spelling_but_shows_no_word_of_a_hidden_document(store):
    assert ask(store, "boiler maintanance").note == "'maintanance' was not found, so 'maintenance' was searched for"
    assert ask(store, "boiler maintenance").note is None
    assert ask(store, "contracts for the gate").note is None  # a folder's name is no error for `contact`
    assert ask(store, "boiler zirconiun").note is None
    assert "'zirconium'" in search_library(store, "default", Question(query="zirconiun")).note


@pytest.mark.parametrize("way", [{}, {"fusion": "rrf"}, {"mode": "sparse"}, {"mode": "dense"}])
def test_an_explanation_sums_to_the_score(store, way):
    assert ask(store, "boiler", **way).hits[0].explanation is None
    for hit in ask(store, "boiler maintenance", explain=True, **way).hits:
        assert sum(hit.explanation.values()) == pytest.approx(hit.score)


def test_the_command_shows_the_explanation_and_what_is_missing(store):
    shown = kp_here("search", "When was order 5128 shipped?", "--explain", "-k", "1").stdout
    assert "Not in this document: 5128." in shown
    assert "coverage +" in shown
