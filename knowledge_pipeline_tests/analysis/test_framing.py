import pytest

from knowledge_pipeline.analysis.framing import without_framing


@pytest.mark.parametrize(
    ("query", "question"),
    [
        ("According to this report, who chairs the board?", "who chairs the board?"),
        ("Which solvent is used in the paper?", "Which solvent is used ?"),
        ("Who is the author of this manual", "Who is the author"),
        ("How many pumps failed? Please write the answer in integer format.", "How many pumps failed?"),
        ("Work out the margin. Round to two decimals. Use the accounts.", "Work out the margin. Use the accounts."),
        ('Is the lid sealed?Directly answer "yes" or "no".', "Is the lid sealed?"),
        ('Which sites closed? Format the answer as a list, e.g., ["Leeds", "York"]', "Which sites closed?"),
        ("Where are the signatures? Write down a list of the page numbers.", "Where are the signatures?"),
        ("In the given document, who signs? Keep it under 50 words. Reply in French. Use Markdown.", "who signs?"),
        ("Is wine reimbursed? True or False.", "Is wine reimbursed?"),
        ("Is wine reimbursed (yes/no)?", "Is wine reimbursed"),
        ("Answer yes or no: is wine reimbursed?", "is wine reimbursed?"),
        ("年假有几天？不超过50字。答案保留两位小数。", "年假有几天？"),
        ("WHAT IS THE NOTICE PERIOD?", "what is the notice period?"),
        ("根据这份报告，去年的收入是多少？请用一句话回答。", "去年的收入是多少？"),
        ("在这份文档中，年假有几天？", "年假有几天？"),
    ],
)
def test_the_frame_of_a_question_is_dropped(query, question):
    assert without_framing(query) == question


@pytest.mark.parametrize(
    "query",
    [
        "What is the margin? Answer from the income statement.",
        "I need the order form. Which format is it in?",
        "Which fields are in the report template?",
        "What is the deadline of the report?",
        "What does it say about seals in the manual?",
        'Find "as stated in this document, the fee"',
        "What is in this document?",
        "date format",
        "Is the default of the flag true or false?",
        "A customer wrote from Montreal. Reply in French or English?",
        "Which invoices are open? List 4471.",
        "WHO GUIDELINES",
        "IT AND HR POLICY",
        "基本文件中的错误",
    ],
)
def test_words_that_may_be_the_subject_stay(query):
    assert without_framing(query) == query
