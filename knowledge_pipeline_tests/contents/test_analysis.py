import json

import pytest

from knowledge_pipeline.contents import analyze_contents, classify_sections
from knowledge_pipeline.contents.outline import OPEN_END
from knowledge_pipeline.document import Section
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline_tests.llm_servers import Reply

TEXT = "Contents\nPreface ... vii\n1 Pumps ... 3\n  1.1 Priming a pump that has\n  stood dry ... 5\n2 Valves 9"
PUMPS = {"title": "Pumps", "page_from": 3, "chunk_type": "Procedure"}


def reply(*sections):
    return json.dumps({"is_toc": True, "sections": sections})


def all_of_type(chunk_type):
    def answer(request):
        rows = request["messages"][-1]["content"].splitlines()
        return reply(*({"index": index, "chunk_type": chunk_type} for index in range(len(rows), 0, -1)))

    return answer


def test_a_reply_becomes_sections_with_ends_and_types(canned_llm):
    priming = {"title": "1.1 Priming a pump that has stood dry", "page_from": "5", "level": 2}
    rows = {"title": "Preface", "page_from": "vii"}, PUMPS, priming, {"title": "2 Valves", "page_from": 9}
    canned_llm.script(f"Here it is:\n```json\n{reply(*rows)}\n```")
    assert analyze_contents(canned_llm.llm(), TEXT)[0] == (
        Section("Pumps", 3, 8, 1, "procedure"),
        Section(priming["title"], 5, 8, 2, "procedure"),
        Section("2 Valves", 9, OPEN_END),
    )
    assert canned_llm.requests[0]["temperature"] == 0.2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ('{"is_toc": false}', "not a table of contents"),
        ("", "reply is empty"),
        (reply(PUMPS)[:-5], "not the JSON"),
        ('{"sections": ["Pumps"]}', "not the JSON"),
        (reply(), "no sections"),
        (reply({"page_from": 3}), "no title"),
        (reply(PUMPS | {"title": "Turbines"}), "not in the table"),
        (reply(PUMPS | {"page_from": 5}), "not in the table"),
        (reply(PUMPS | {"page_from": 1}), "not in the table"),
        (reply(PUMPS | {"page_from": [3]}), "not a number"),
        (reply(PUMPS | {"level": 0}), "level"),
        (reply(PUMPS | {"chunk_type": "poem"}), "not offered"),
    ],
    ids=range(12),
)
def test_a_malformed_or_invented_reply_is_an_error(canned_llm, answer, cause):
    canned_llm.script(answer)
    with pytest.raises(IngestError, match=cause):
        analyze_contents(canned_llm.llm(), TEXT)


def test_a_reworded_title_costs_only_its_own_row(canned_llm):
    canned_llm.script(reply(PUMPS, {"title": "How to prime", "page_from": 5}, {"title": "2 Valves", "page_from": 9}))
    sections, (rejected,) = analyze_contents(canned_llm.llm(), TEXT)
    assert [section.title for section in sections] == ["Pumps", "2 Valves"]
    assert (rejected.row, rejected.title, "not in the table" in rejected.reason) == (2, "How to prime", True)


def test_long_contents_lose_their_deepest_lines_and_not_their_last_chapter(canned_llm):
    text = "1 Pumps ... 3\n" + "    A small part ... 4\n" * 1_000 + "2 Valves ... 9"
    canned_llm.script(reply(PUMPS))
    analyze_contents(canned_llm.llm(), text)
    assert canned_llm.prompts == ["1 Pumps ... 3\n2 Valves ... 9"]


def test_an_endpoint_that_stalls_meets_the_wall_clock(canned_llm):
    canned_llm.default = Reply(reply(PUMPS), delay=1)
    with pytest.raises(IngestError, match="time limit"):
        analyze_contents(canned_llm.llm(), TEXT, timeout=0.2)


def test_a_small_real_model_gives_true_sections_or_a_clear_error(real_llm):
    try:
        outcome = {section.page_from for section in analyze_contents(real_llm.llm(), TEXT)[0]} <= {3, 5, 9}
    except IngestError as error:
        outcome = error.message.startswith(("the LLM's reply", "the LLM says"))
    assert outcome
    assert real_llm.prompts[-1] == TEXT


def test_outer_rows_are_classified_in_batches_and_deeper_ones_inherit(canned_llm):
    sections = [Section(f"Topic {n}", n, n, 1 + n % 2) for n in range(242)]
    canned_llm.script(all_of_type("rule"), all_of_type("example"))
    progress = []
    typed = classify_sections(canned_llm.llm(), sections, on_batch=lambda *done: progress.append(done))
    assert [section.chunk_type for section in typed] == ["rule"] * 240 + ["example"] * 2
    assert progress == [(1, 2), (2, 2)]


def test_a_greater_depth_asks_about_the_second_level(canned_llm):
    canned_llm.script(reply({"index": 2, "chunk_type": "example"}, {"index": 1, "chunk_type": "rule"}))
    typed = classify_sections(canned_llm.llm(), [Section("A", 1, 1, level) for level in (1, 2, 3)], max_depth=2)
    assert [section.chunk_type for section in typed] == ["rule", "example", "example"]


@pytest.mark.parametrize("indexes", [(1,), (0, 1), (1, 1), (1, 2, 3)])
def test_a_reply_that_misnumbers_the_rows_is_an_error(canned_llm, indexes):
    canned_llm.script(reply(*({"index": index, "chunk_type": "rule"} for index in indexes)))
    with pytest.raises(IngestError, match="once for each") as refusal:
        classify_sections(canned_llm.llm(), [Section("A", 1, 1), Section("B", 2, 2)])
    assert refusal.value.code is ErrorCode.LLM_FAILED
