import json

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.evaluation.question_file import Question, read_questions
from knowledge_pipeline.settings import Limits

RECORDS = [
    {"query": "How much, and when?", "document": "dues.pdf", "pages": [3, 4, 7], "scope": "document", "kinds": ["a"]},
    {"query": "年假有几天", "document": "假期.docx", "answer": "15"},
]
LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
CSV = """query,document,pages,answer,scope,kinds
"How much, and when?",dues.pdf,"3-4, 7",,document,a
年假有几天,假期.docx,,15"""


def read(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_questions(path, Limits())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.jsonl", f"\n{LINES}\n\n".replace("\n", "\r\n").encode("utf-16")),
        ("a.json", json.dumps(RECORDS, indent=2).replace('"15"', "15")),
        ("a.json", json.dumps({"documents": ["dues.pdf"], "questions": RECORDS})),
        ("a.txt", LINES.replace('"query"', '"Question"').replace("[3, 4, 7]", '["7", 3.0, "4"]')),
        ("a.csv", CSV),
        ("a.csv", f"Harbour questions\n\n{CSV}\n,,,\n".encode("utf-8-sig")),
        (
            "a.csv",
            "问题;文件;页码;答案;Scope;Kind\nHow much, and when?;dues.pdf;3–4、7;;Document;a\n"
            "年假有几天;假期.docx;;15;;",
        ),
    ],
)
def test_each_form_gives_the_same_questions(tmp_path, name, content):
    assert read(tmp_path, name, content) == [
        Question(query="How much, and when?", documents="dues.pdf", pages=(3, 4, 7), scope="document", kinds=("a",)),
        Question(query="年假有几天", documents="假期.docx", answer="15"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", "", "holds no questions"),
        ("a.jsonl", LINES + '\n{"query": "Why', "line 3: this is not JSON"),
        (
            "a.jsonl",
            LINES + '\n\n{"query": "Why?", "pages": 1}',
            "line 4: it has pages, .* but no document",
        ),
        ("a.json", '[{"query": "Why?", "doc": "a.pdf"}]', "question 1: it has no key `document`"),
        ("a.json", "[" * 100_000, "line 1: this is no question"),
        ("a.csv", CSV.replace("3-4", "4-Mar"), "row 2: pages: '4-Mar' is no page"),
        ("a.csv", CSV.replace("3-4", "0"), "row 2: pages: '0' is no page; count pages from 1"),
        ("a.csv", CSV.replace("3-4", "1-999999"), "row 2: pages: '1-999999' is no page"),
        ("a.csv", CSV.replace('"', ""), "row 2: it has more cells than the header"),
        ("a.csv", "text,label\nWhy?,1", "has no header with the columns query and document"),
        ("a.xlsx", b"PK", "save its questions as CSV"),
    ],
    ids=range(11),
)
def test_a_fault_names_the_file_the_place_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(IngestError, match=f"{name},? .*{message}"):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("answer", "holds"),
    [("$5 (net)", True), ("c++  DUES", True), (r"due\w+ are \$\d", True), ("(", True), ("$6", False)],
)
def test_an_answer_is_plain_text_or_a_regular_expression(answer, holds):
    assert Question(query="q", documents="d", answer=answer).is_answered_by("C++\ndues are $5 (net).") is holds
