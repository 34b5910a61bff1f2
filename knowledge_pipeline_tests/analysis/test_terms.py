import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.analysis.terms import query_terms, term_counts


def covered(query, text):
    """The share of the query's weight that the text holds, its other spellings aside."""
    terms, counts = query_terms(query), term_counts(text)
    required = {term: weight for term, weight in terms.weights.items() if term not in terms.optional}
    return sum(weight for term, weight in required.items() if term in counts) / sum(required.values())


def matched(query, text):
    counts = term_counts(text)
    return sum(weight for term, weight in query_terms(query).weights.items() if term in counts)


@pytest.mark.parametrize(
    ("one", "other", "near_miss"),
    [
        ("营业执照", "營業執照", "营养 业务"),
        ("7300000000", "7,300,000,000", "7,300,000"),
        ("41,900", "41900", "41 of 900"),
        ("41 900", "41,900", "900 of 41"),
        ("12,50,000", "1250000", "12 and 50"),
        ("1.234.567", "1,234,567", "234"),
        ("3.2 million", "3,200,000", "3.2 or a million"),
        ("320万", "3200000", "320"),
        ("twenty-five", "25", "twenty"),
        ("十五天", "15天", "十天"),
        ("4.50", "4.5", "4.05"),
        ("D'Arcy", "darcy", "Arcy"),
        ("N.A.S.A.", "nasa", "N. Asa"),
        ("u.k.", "UK", "K"),
        ("co-worker", "coworker", "worker"),
        ("Night Owl", "NIGHTOWL", "owl"),
        ("œuvre", "oeuvre", "ouvre"),
        ("Søren Straße", "soren strasse", "soren"),
        ("900 rpm", "900rpm", "rpm of 900"),
        ("5 kilograms", "5kg", "kilograms: 5"),
        ("三公斤", "3 kg", "3 km"),
        ("12 per cent", "12%", "12 cents"),
        ("百分之十二", "12%", "十二天"),
        ("2029年3月8日", "2029-03-08", "2029年8月3日"),
        ("March 8, 2029", "8.3.2029", "March 18, 2029"),
        ("8th of March 2029", "二〇二九年三月八日", "8 May 2029"),
        ("third quarter", "Q3", "third"),
    ],
)
def test_another_spelling_counts_for_more_than_a_part_of_the_same_one(one, other, near_miss):
    assert matched(one, other) > matched(one, near_miss)
    if one != "Night Owl":  # a closed compound is split only when the library lacks it
        assert matched(other, one) > 0


@pytest.mark.parametrize(
    ("query", "text", "near_miss"),
    [
        ("GB/T 3620.1", "应符合GB/T 3620.1—2016的规定", "应符合GB/T 3620.2—2016第1条的规定"),
        ("GB/T3620.1", "应符合 GB/T 3620.1—2016 的规定", "GB/T 3620.11"),
        ("gb/t 3620.1", "见ＧＢ／Ｔ３６２０．１。", "GB/Z 3620.1 and GB/T 228"),
        ("GB/T 3620", "GB/T 3620.1", "GB/T 36201"),
        ("ISO9001", "certified to ISO 9001.", "ISO 14001 at 9001 sites"),
        ("IL-6", "levels of IL6 rose", "IL-2 rose 6 times"),
        ("snake_case", "call snake_case() first", "the case of the snake"),
        ("max_tokens", "set KP_MAX_TOKENS", "set max_token"),
        ("is_current", "WHERE is_current", "it is current"),
        ("C++", "用C++11编写", "written in C and C#"),
        ("C#", "written in C#.", "written in C and C++"),
        ("2.13", "torch 2.13.0", "torch 2.1.3"),
        ("1234567", "1,234,567 yuan", "1,234 and 567"),
        ("13812345678", "电话138-1234-5678", "电话138-1234-5679"),
        ("email", "send e-mails", "send mail"),
        ("WHO", "the WHO says", "he who says"),
        ("running policies", "The policy runs.", "The police run."),
        ("cafe", "Café", "cage"),
        ("Tesla's efficiency", "Tesla ef\u00adﬁciency", "Edison's efficiency"),
        ("Москва", "МОСКВА", "Минск"),
        ("合金", "钛合金牌号", "合作基金"),
        ("钛", "钛合金牌号", "铝合金牌号"),
        ("人民", "中华人民共和国", "民间的人"),
        ("研究生", "研究生", "研究学生"),
        ("和服", "她穿着和服务员一样", "服和"),
        ("于敏", "这归功于敏等科学家", "敏于思考"),
        ("休假制度", "公司的休假制度如下", "制度规定了休假"),
    ],
)
def test_a_term_is_found_however_it_is_typed_and_told_from_a_near_miss(query, text, near_miss):
    assert covered(query, text) == 1
    assert covered(query, near_miss) < 1


@pytest.mark.parametrize(("query", "text"), [("合金", "合作基金"), ("3", "3.14"), ("12", "1/2"), ("C++", "C")])
def test_a_part_of_a_word_or_number_is_no_match(query, text):
    assert covered(query, text) == 0


@pytest.mark.parametrize(
    "query", ["", " ?! ", "the of and", "What's it?", "的", "的 了 是", "这是什么？", "的了是", "是的"]
)
def test_a_query_of_stop_words_has_no_terms(query):
    assert query_terms(query).weights == {}


def test_terms_are_counted():
    assert sorted(term_counts("Leave, leaves and more leave: policy").values()) == [1, 1, 3]


def test_term_ids_are_the_same_in_every_process():
    assert list(term_counts("leave")) == [4820900330090929542]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text() | st.text("钛合金的是在中国人民 aB3._-/+,%年月十0"))
def test_a_text_holds_every_term_of_itself_as_a_query(text):
    counts = term_counts(text)
    terms = query_terms(text)
    assert terms.weights.keys() - terms.optional <= counts.keys()
    assert all(-(2**63) <= term < 2**63 and count > 0 for term, count in counts.items())
