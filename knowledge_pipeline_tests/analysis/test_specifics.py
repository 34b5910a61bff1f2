import pytest

from knowledge_pipeline.analysis.near_misses import missing
from knowledge_pipeline.analysis.positions import Positions
from knowledge_pipeline.analysis.specifics import period_terms, specifics_in, spells_out
from knowledge_pipeline.analysis.spelling import fold
from knowledge_pipeline.analysis.subject import subject_of
from knowledge_pipeline.analysis.terms import query_terms, term_counts, term_id, word_id


def lacking(query, text):
    terms = term_counts(text)
    return list(dict.fromkeys(each.text for each in specifics_in(fold(query), query) if each.terms.isdisjoint(terms)))


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("What does Mira Okafor earn?", "Mira Okoro earns well.", ["Okafor"]),
        ("Mira Okafor salary", "Nothing.", ["Mira", "Okafor"]),
        ("List Acme contracts. Explain them.", "Nothing.", ["Acme"]),
        ("What Is The Fee For A Berth", "Nothing.", []),
        ("WHAT IS THE FEE", "Nothing.", []),
        ("sales of Foot Locker", "FOOTLOCKER sold shoes.", []),
        ("Who has locker B12?", "Locker C12 is free.", ["B12"]),
        ("order INV-8802 in FY2031", "Invoice 8802 dates from 2031.", []),
        ("sales in FY31", "Sales rose in 2031.", []),
        ("sales in FY'31", "Sales rose in 2031.", []),
        ("sales in Q2'31", "Sales rose in Q2 2031.", []),
        ("Contoso's sales", "Acme's sales rose.", ["Contoso"]),
        ("What's the fee", "The fee is low.", []),
        ("Contoso 的收入", "Acme 的收入上升。", ["Contoso"]),
        ("sales in FY31", "Sales rose in 2030.", ["FY31"]),
        ("the fine of 18,600 euros", "A fine of 18600.", []),
        ("the fire on 3 March 2030", "In 2030 there was a fire, on March 4.", ["3 March 2030"]),
        ("the fire on 3 March 2030", "In 2030 there was a fire, on March 3.", []),
        ("profit in Q3", "Profit rose in the second quarter.", ["Q3"]),
        ("profit in Q3", "Profit rose in the third quarter.", []),
        ("name two reasons", "Nothing.", []),
        ("苏州市的仓库在哪里", "苏州的仓库在城东。", []),
        ("王传福的电话", "王传明的电话。", ["王传福"]),
        ("星辰物流的上限", "晨光物流的上限。", ["星辰"]),
        ("东西丢了怎么办", "遗失物品请联系前台。", []),
    ],
)
def test_a_text_lacks_the_names_numbers_and_periods_that_it_has_in_no_spelling(query, text, expected):
    assert lacking(query, text) == expected


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("How much leave after 12 years?", "Staff with 10 to 20 years of service get ten days.", ()),
        ("Can I claim a £200 dinner?", "Dinners are paid up to 60 pounds a head.", ()),
        ("May I ship a 35kg parcel?", "Parcels of 30 kg or more go by freight.", ()),
        ("Who signs an order of 7,500 euros?", "| €5,000 – €10,000 | Director |", ()),
        ("工作12年有几天年假", "已满十年不满二十年的，年休假十天。", ()),
        ("报销800元要谁批", "500元以上的报销由经理批准。", ()),
        ("Who paid the 800 euros?", "The 300 euros were paid within 30 days.", ("800",)),
        ("When was order 5128 shipped?", "Orders of up to 5 boxes are shipped at once.", ("5128",)),
        ("2018年的收入是多少", "满10年的收入更高。", ("2018",)),
    ],
)
def test_a_quantity_is_not_missing_where_the_text_sets_a_limit_in_its_unit(query, text, expected):
    assert missing(query, specifics_in(fold(query), query), text, term_counts(text), {}) == expected


def test_an_abbreviation_is_spelled_out_by_its_initials():
    assert spells_out("Staff get paid time off.", "PTO")
    assert spells_out("The chief of staff decides.", "CS")
    assert not spells_out("Staff get paid leave.", "PTO")


def test_periods_are_told_from_other_numbers():
    periods = period_terms("the 737 in Q3 of FY2031")
    assert {term for term, weight in periods.items() if weight} == {term_id("q3"), term_id("2031")}
    assert term_id("737") not in periods


@pytest.mark.parametrize("written", ["2031", "FY2031", "FY 2031", "FY31", "fiscal 2031", "2031年"])
def test_a_year_weighs_the_same_however_it_is_written(written):
    assert {term: weight for term, weight in period_terms(f"sales in {written}").items() if weight} == {
        term_id("2031"): 1.0
    }
    assert term_id("2031") in query_terms(f"sales in {written}").weights


def test_the_latest_of_several_years_weighs_most():
    periods = period_terms("FY2031 against FY2030")
    assert periods[term_id("2031")] > periods[term_id("2030")] > 0


def test_a_subject_is_the_openings_names_with_their_short_forms_and_its_own_year():
    opening = "Report under the Act of 1952\n\nHolm & Holm, and Nordic Express\n\nFor the year 2031, on fishing"
    body = "In 2031 Holm & Holm paid Nordic Express for fishing gear."
    subject = subject_of([opening, "| Crew |\n| --- |\n| Zelda |", *[body] * 40, "Late news of Quimby."])
    assert set(map(word_id, ("Holm", "HnH", "NoEx", "NorEx"))) <= subject.names
    assert subject.names.isdisjoint(map(word_id, ("fishing", "Zelda", "Quimby")))
    assert subject.year == {term_id("2031")}


def test_a_verb_that_frames_a_request_is_optional():
    assert word_id("list") in query_terms("List all contracts that renew").optional
    assert word_id("list") not in query_terms("price list").optional


def test_a_pair_must_be_in_order_close_and_in_one_row():
    texts = ["Safety of the companies", "company safety", "| safety |\n| company |", "safety comes long before company"]
    assert Positions(texts).with_pair("safeti", "compani").nonzero()[0].tolist() == [0]


def test_initials_are_those_of_whole_words_in_a_row():
    texts = ["Return on equity", "Remaining, open entries", "for our entry", "rate to our end", "real estate"]
    assert Positions(texts).with_initials("ROE").nonzero()[0].tolist() == [0, 1]
    assert not Positions(texts).with_initials("RE").any()
