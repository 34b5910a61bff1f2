from dataclasses import asdict
from datetime import date

import pytest

from knowledge_pipeline.editions.intent import intent_of

MEANINGS = {
    "": [
        "What is the daily meal allowance?",
        "What are the current assets?",
        "What is the company's current ratio?",
        "What is the current through the resistor?",
        "What is the maximum current?",
        "How do I change my password?",
        "Who must be told if my address has changed?",
        "I joined in 2021. How much leave do I get?",
        "我2021年入职，有几天年假",
        "May I spend 2000 euros?",
        "Who sits in room 2024?",
        "Do we follow ISO 9001?",
        "When must I hand it in at the latest?",
        "What is the latest time for checking out?",
        "Do I need prior approval under the policy?",
        "Is draft beer refunded?",
        "How do I draft a contract?",
        "What is the difference between sick leave and annual leave?",
        "How many days may I carry over to next year?",
        "How many days may be taken during the first two quarters?",
        "年假能结转到明年吗",
        "每年有几天带薪年假",
        "如何修改密码",
        "报销上限是2000元吗",
        "年假以上月工资为基数吗",
        "请说明年假的规定",
        "提前年检需要什么材料",
    ],
    "2023": ["What was the allowance in 2023?", "FY23 capex", "How did sales change in 2023?", "2023年的住宿标准"],
    "2026": ["What was last year's allowance?", "The allowance a year ago", "去年的标准是多少"],
    "2024": ["What was the allowance before 2025?", "2025年之前的标准"],
    "2025": ["the allowance two years ago", "前年的标准"],
    "2023-Q3": ["How did costs in Q3 2023 compare to revenue?", "2023年第三季度的收入"],
    "2026-Q3": ["Sales in Q3 last year", "Sales in the third quarter of last year", "去年第三季度的收入"],
    "2026-Q4": ["Sales last quarter", "上季度的收入"],
    "2026-03": ["Sales in March last year", "去年3月的收入"],
    "2023 2025 is_across": ["How did it change from 2023 to 2025?", "2023年和2025年的规定有什么不同"],
    "2023-Q1 2023-Q2 is_across": ["Compare Q1 and Q2 2023", "对比2023年一季度和二季度"],
    "2025 is_across": ["What changed in the 2025 policy?", "How has the allowance changed since 2025?"],
    "is_latest": [
        "What changes were reported in the most recent 10-Q?",
        "What is the current meal allowance?",
        "How much may a hotel cost at present?",
        "In the latest 10-Q, how does the rate align with previous tax rates?",
        "现行的差旅标准",
    ],
    "is_previous": [
        "What did the old travel policy allow?",
        "The rate in the previous edition",
        "旧版的年假是几天",
        "What held before the current policy?",
    ],
    "is_next": ["What will the upcoming policy allow?", "即将生效的标准"],
    "wants_draft": ["What does the draft say about hotels?", "Hotels in the proposed policy", "征求意见稿里年假是几天"],
    "is_across": [
        "How have sales changed over time?",
        "What risks do these 10-Qs disclose?",
        "Give the tax rate for each reported period",
        "Trends in services revenue",
        "Compare the latest quarter to previous ones",
        "What changed between the old and the new policy?",
        "What is new in the latest edition?",
        "历年的年假天数",
        "年假规定有什么变化",
    ],
    "(2, 1)": ["What does version 2.1 say?"],
}


def meaning_of(query):
    intent = intent_of(query, date(2027, 1, 2))
    flags = [name for name, value in asdict(intent).items() if value is True]
    return " ".join([*map(str, intent.periods), *([str(intent.version)] if intent.version else []), *flags])


@pytest.mark.parametrize("meaning", MEANINGS)
def test_a_question_says_which_editions_it_means(meaning):
    assert {query: meaning_of(query) for query in MEANINGS[meaning]} == dict.fromkeys(MEANINGS[meaning], meaning)
