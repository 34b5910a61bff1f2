import json

import pytest

from knowledge_pipeline.contents import contents_from_json, contents_to_json
from knowledge_pipeline.document import Contents, Section
from knowledge_pipeline.errors import UsageError


def test_contents_come_back_from_their_json():
    contents = Contents((Section("前言", -1, 0), Section("Rules", 1, 9, 2, "rule")), 3, "other")
    assert contents_from_json(json.loads(json.dumps(contents_to_json(contents)))) == contents


def test_a_list_typed_by_hand_gets_its_ends():
    rows = [{"title": " A\0 ", "page_from": "1"}, {"title": "B", "page_from": 4.0, "page_to": None}]
    sections = contents_to_json(contents_from_json(rows))["sections"]
    assert [(row["title"], row["page_from"], row["page_to"]) for row in sections] == [("A", 1, 3), ("B", 4, None)]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("text", "must be a JSON object"),
        ({}, "needs `sections`"),
        ({"sections": [], "offset": 2}, "did you mean page_offset"),
        ({"sections": [], "page_offset": 10**30}, "`page_offset` as a whole number"),
        ([{"page_from": 1}], "section 1 .* needs a `title`"),
        ([{"title": "A", "page_from": 1}, {"title": "B", "page_from": True}], "section 2 .* `page_from`"),
        ([{"title": "A", "page_from": 5, "page_to": 4}], "before it begins"),
        ([{"title": "A", "page_from": 1, "level": 0}], "1 or more"),
        ([{"title": "A", "page_from": 1, "chunk_type": 7}], "`chunk_type` .* must be text"),
    ],
)
def test_a_mistake_is_named_with_its_place(value, cause):
    with pytest.raises(UsageError, match=cause):
        contents_from_json(value)
