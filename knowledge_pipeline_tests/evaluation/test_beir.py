import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.evaluation.beir import read_beir
from knowledge_pipeline.evaluation.questions import Question, Span
from knowledge_pipeline.settings import Limits
from knowledge_pipeline_tests.evaluation.folders import beir, jsonl
from knowledge_pipeline_tests.installation import write

CORPUS = jsonl(
    {"_id": "1", "title": "假期", "text": "年假\u2028十五天。\n \n病假另计。"}, {"_id": "2", "text": "Pumps."}
)
QUERIES = jsonl({"_id": "7", "text": "年假几天"}, {"_id": "8", "text": "of another split"})
CLEAN = {"corpus.jsonl": CORPUS, "queries.jsonl": QUERIES, "qrels.tsv": "query-id\tcorpus-id\tscore\n7\t1\t2\n"}


def read(folder, files, queries_folder=None, **limits):
    files = {name: data for name, data in (CLEAN | files).items() if data is not None}
    return read_beir(write(folder, files), queries_folder, Limits(**limits))


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"qrels.tsv": None, "qrels/test.tsv": CLEAN["qrels.tsv"], "qrels/train.tsv": "8\t2\t1\n"},
        {"qrels.tsv": None, "qrels/dev.tsv": CLEAN["qrels.tsv"]},
        {"qrels.tsv": None, "qrels/test.jsonl": jsonl({"query-id": 7, "corpus-id": 1, "score": "2"})},
        {"qrels.tsv": "7\t1\t2.0\r\n\r\n7\t2\t0\r\n8\t2\t-1\r\n"},
        {"qrels.tsv": "7 Q0 1 2\n"},
        {"qrels.tsv": "Query,Document,Relevance\n7,1,2\n"},
        {"qrels.tsv": '"query-id"\t"corpus-id"\t"score"\n"7"\t"1"\t2\n'.encode("utf-16")},
        {
            "corpus.jsonl": "\ufeff" + CORPUS.replace("\n", "\r\n\r\n"),
            "queries.jsonl": QUERIES.replace('"_id": "7"', '"id": 7'),
        },
        {"corpus.jsonl": CORPUS + CORPUS.replace('"2", ', '"2", "title": null, "metadata": {}, ')},
    ],
)
def test_folders_as_people_have_them_give_the_same_collection(tmp_path, files):
    collection = read(tmp_path, files)
    assert collection.questions == [Question(query="年假几天", documents={"1": 2})]
    assert [[(block.level, block.text) for block in document.parsed.blocks()] for document in collection.corpus] == [
        [(1, "假期"), (0, "年假\u2028十五天。"), (0, "病假另计。")],
        [(0, "Pumps.")],
    ]
    assert collection.notes == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"corpus.jsonl": None}, "there is no .*corpus.jsonl"),
        ({"qrels.tsv": None}, "qrels.tsv or qrels/test.tsv"),
        ({"corpus.jsonl": CORPUS + '{"_id": "3", "text": "secret'}, "corpus.jsonl, line 3: Invalid JSON"),
        ({"queries.jsonl": '{"_id": "7", "query": "secret"}'}, "queries.jsonl, line 1: text: Field required"),
        ({"corpus.jsonl": CORPUS + '{"_id": "2", "text": "secret"}'}, "two texts with the id 2"),
        ({"qrels.tsv": "7\t1\t1\n7\t2\thigh\n"}, "qrels.tsv, line 2"),
        ({"qrels.tsv": "1\t7\t1\n"}, "its columns are query-id, corpus-id and score"),
        ({"corpus.jsonl": CORPUS + " " * 2**20}, "over 1 MB.*KP_MAX_FILE_MB"),
    ],
)
def test_a_fault_is_named_with_its_place_and_no_text(tmp_path, files, message):
    with pytest.raises(IngestError, match=message) as raised:
        read(tmp_path, files, max_file_mb=1)
    assert "secret" not in raised.value.message


def test_labels_that_lead_nowhere_are_counted(tmp_path):
    notes = read(tmp_path, {"qrels.tsv": "7\t1\t1\n7\t99\t1\n55\t1\t1\n"}).notes
    assert [note[:20] for note in notes] == ["1 labelled queries h", "1 relevant documents"]


def test_a_span_is_counted_from_the_title_on_without_whitespace(tmp_path):
    span = {"query-id": "7", "corpus-id": "1", "start": 10, "end": 14, "text": "病假另计"}
    assert read(tmp_path, {"spans.jsonl": jsonl(span)}).questions[0].spans == (Span("1", 8, 12),)


def test_queries_from_a_translation_bring_their_labels_but_not_their_spans(tmp_path):
    english = beir(tmp_path / "en", {"a": "Leave is fifteen days."}, {"How long is leave?": ("a", "fifteen")})
    chinese = beir(tmp_path / "zh", {"a": "年假是十五天。"}, {"年假几天": ("a", "十五")})
    collection = read_beir(english, chinese, Limits())
    assert collection.questions == [Question(query="年假几天", documents={"a": 1})]
    assert "no span recall" in collection.notes[0]
