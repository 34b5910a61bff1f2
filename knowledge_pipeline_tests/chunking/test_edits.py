"""An edit of one short paragraph, sentence or row changes about three chunks at most, wherever it is."""

import random
from collections import Counter

import pytest

from knowledge_pipeline.chunking import ChunkTools
from knowledge_pipeline_tests.chunking.documents import ByteEncoder, chunks, document, heading, sentences, table

draw = random.Random(0)
HANZI = [chr(code) for code in range(0x4E00, 0x5200)]
SHAPES = {
    "no headings": (sentences(80), lambda units: document(*units)),
    "headings": (sentences(80, 1), lambda units: document(heading("Title"), *units)),
    "tiny paragraphs": (sentences(240, 2, words=(1, 3)), lambda units: document(*units)),
    "three paragraphs shuffled": (draw.choices(["Yes.", "No.", "Perhaps so."], k=300), lambda units: document(*units)),
    "one paragraph repeated": (["The same line, again and again."] * 120, lambda units: document(*units)),
    "rules between": ([unit for text in sentences(50, 3) for unit in (text, "* * *")], lambda units: document(*units)),
    "one giant paragraph": (sentences(80, 4), lambda units: document(" ".join(units))),
    "no punctuation": (["".join(draw.choices(HANZI, k=40)) for _ in range(70)], lambda units: document("".join(units))),
    "table rows": (sentences(200, 5), lambda units: document(table(["Text"], *([unit] for unit in units)))),
}


def edits(units):
    for at in range(0, len(units), len(units) // 40):
        yield [*units[:at], f"Now {units[at].lower()}", *units[at + 1 :]]
        yield [*units[:at], "A new short paragraph stands here.", *units[at:]]
        yield [*units[:at], *units[at + 1 :]]


def changes(units, encoded):
    before = encoded(units)
    return Counter(len(encoded(edited) - before) for edited in edits(units))


@pytest.mark.parametrize(
    ("shape", "strategy"), [*((shape, "recursive") for shape in SHAPES), ("headings", "parent_child")]
)
def test_an_edit_changes_about_three_chunks_at_most(shape, strategy):
    units, build = SHAPES[shape]
    changed = changes(units, lambda units: {chunk.passage for chunk in chunks(build(units), strategy)})
    assert max(changed) <= 4
    assert changed[4] <= changed.total() * 0.02


def test_an_edit_disturbs_few_late_windows():
    tools = ChunkTools(ByteEncoder(8_000))

    def windows(units):
        return {chunk.window.text for chunk in chunks(document(*units), "late", tools, late_window_tokens=2_000)}

    assert len(windows(sentences(200))) > 8
    assert max(changes(sentences(200), windows)) <= 4
