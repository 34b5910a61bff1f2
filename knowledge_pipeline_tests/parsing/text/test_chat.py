import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.text.chat import chat_documents
from knowledge_pipeline_tests.parsing.text_files import read

CLEAN = "# team\n\n2024-03-01 09:05 张三: 发货了吗, 今天\n\n2024-03-01 09:06 Ann: Yes\n".encode()
FIRST = {"time": "2024-03-01 09:05", "sender": "张三", "text": "发货了吗, 今天"}
SECOND = {"time": "2024-03-01 09:06", "sender": "Ann", "text": "Yes"}


def log(count):
    return json.dumps([{"time": 1_700_000_000 + n, "sender": "Ann", "text": f"m{n}"} for n in range(count)]).encode()


def test_fifty_messages_make_a_document_named_by_its_position():
    documents = chat_documents("2024/team.json", log(101))
    assert [(name, data.count(b"Ann")) for name, data in documents] == [
        ("2024/team/0001.md", 50),
        ("2024/team/0002.md", 50),
        ("2024/team/0003.md", 1),
    ]


def test_appended_messages_change_only_the_tail():
    before, after = chat_documents("team.json", log(120)), chat_documents("team.json", log(160))
    assert [document in after for document in before] == [True, True, False]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("team.json", json.dumps([FIRST, SECOND])),
        ("team.json", json.dumps({"name": "Team", "content": "export", "data": {"messages": [FIRST, SECOND]}})),
        ("team.jsonl", f"{json.dumps({'version': 2})}\n{json.dumps(FIRST)}\n\n{json.dumps(SECOND)}\n"),
        (
            "team.log",
            json.dumps([{**FIRST, "sender": {"id": 7, "name": "张三"}}, {**SECOND, "text": ["Y", {"text": "es"}]}]),
        ),
        ("team.csv", 'time,sender,text\n2024-03-01 09:05,张三,"发货了吗, 今天"\n2024-03-01 09:06,Ann,Yes'),
        ("team.csv", "Sent At (UTC),From,Message\n2024/3/1 9:05,张三,发货了吗, 今天\n,,\n2024.03.01 09:06,Ann,Yes"),
        ("team.CSV", "群聊记录\n\n内容;发送人;时间\n发货了吗, 今天;张三;2024年3月1日9:05\nYes;Ann;2024年3月1日 09:06"),
        (
            "team.tsv",
            "Date\tTime\tUser_Name\tBody\n2024-03-01\t09:05\t张三\t发货了吗, 今天\n2024-03-01\t09:06\tAnn\tYes",
        ),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
def test_any_export_of_the_same_messages_gives_the_same_document(name, source, encoding):
    assert chat_documents(name, source.encode(encoding)) == [("team/0001.md", CLEAN)]


@pytest.mark.parametrize(
    ("time", "spelled"),
    [
        (1709283900, "2024-03-01 09:05:00 UTC"),
        (1709283900123, "2024-03-01 09:05:00 UTC"),
        ("1709283900.000200", "2024-03-01 09:05:00 UTC"),
        ("2024-03-01T09:05:00+08:00", "2024-03-01T09:05:00+08:00"),
        ("01/02/2024 10:00", "01/02/2024 10:00"),
    ],
)
def test_an_epoch_time_is_spelled_out_and_an_ambiguous_one_left_alone(time, spelled):
    [(_, data)] = chat_documents("team.json", json.dumps([{**SECOND, "time": time}]).encode())
    assert read("a.md", data)[1] == f"{spelled} Ann: Yes"


MARKUP = [*"\n\n #*_`\\<>[]()|-=+1.!$&~:a中", "```", "<script>", "&amp;", "---", "<!--", "123) ", "[a]: /b"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=25).map("".join))
def test_a_message_stays_text(text):
    [(_, data)] = chat_documents("team.json", json.dumps([{**FIRST, "text": f"a{text}"}, SECOND]).encode())
    lines = (" ".join(line.split()) for line in f"2024-03-01 09:05 张三: a{text}".splitlines())
    assert read("a.md", data) == [(1, "team"), "\n".join(filter(None, lines)), "2024-03-01 09:06 Ann: Yes"]


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("team.csv", "", "is empty"),
        ("team.csv", "2024-03-01,Ann,Yes", "no header row"),
        ("team.csv", "time,sender,text\n", "no message"),
        ("team.json", '[{"sku": 1}]', "no list of messages"),
        ("team.jsonl", json.dumps(FIRST) + '\n{"time": "2024', "cut short at line 2"),
    ],
    ids=range(5),
)
def test_a_refusal_names_the_file_and_the_cause(name, source, cause):
    with pytest.raises(IngestError, match=f"^{name} .*{cause}"):
        chat_documents(name, source.encode())


THIRD = {"time": "2024-03-01 09:07", "sender": "Bo", "text": "Thanks"}


@pytest.mark.parametrize(
    "threads",
    [
        [{**FIRST, "replies": [SECOND]}, THIRD],
        [{**FIRST, "replies": [{**SECOND, "children": [THIRD]}]}],
        [{**FIRST, "thread": {"count": 2, "messages": [SECOND, THIRD]}}],
        [{**FIRST, "followups": [SECOND, THIRD]}],
        [{**FIRST, "回复": SECOND}, THIRD],
        {**FIRST, "replies": [SECOND, THIRD]},
        [{**FIRST, "replies": [{"user": "U1", "ts": "1.2"}]}, {**SECOND, "reply_to": FIRST}, THIRD],
        [{**FIRST, "attachments": [{"name": "a.txt", "content": "QUJD"}]}, SECOND, THIRD],
    ],
)
def test_nested_replies_follow_their_message_once(threads):
    flat = chat_documents("team.json", json.dumps([FIRST, SECOND, THIRD]).encode())
    assert chat_documents("team.json", json.dumps(threads).encode()) == flat
