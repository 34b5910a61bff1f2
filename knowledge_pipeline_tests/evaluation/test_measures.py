import math

import pytest

from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument, Table
from knowledge_pipeline.evaluation import metrics
from knowledge_pipeline.evaluation.questions import Document, Span
from knowledge_pipeline.evaluation.spans import shown_spans, without_spaces
from knowledge_pipeline.settings import ChunkSettings


def test_measures_over_documents_count_the_first_ten_with_graded_gains():
    ranking, gains = list("xayzbqrstuc"), {"a": 1, "b": 2, "c": 1}
    ideal = 2 + 1 / math.log2(3) + 1 / 2
    assert metrics.ndcg(ranking, gains) == pytest.approx((1 / math.log2(3) + 2 / math.log2(6)) / ideal)
    assert metrics.recall(ranking, gains) == 2 / 3
    assert metrics.reciprocal_rank(ranking, gains) == 1 / 2
    assert metrics.reciprocal_rank(ranking, {"c": 1}) == metrics.ndcg([], gains) == 0


def test_span_recall_counts_a_character_once_and_only_in_its_own_document():
    wanted = [Span("a", 10, 20), Span("a", 15, 30)]
    assert (
        metrics.span_recall([Span("a", 0, 14), Span("a", 12, 15), Span("b", 0, 99), Span("a", 40, 50)], wanted) == 0.25
    )


@pytest.mark.parametrize("strategy", ["recursive", "fixed", "parent_child"])
def test_the_spans_of_all_chunks_cover_a_document_whose_text_repeats(strategy):
    sentences = " ".join(f"Sentence {n % 9} says the same again." for n in range(60))
    table = Table(("Part", "Count"), tuple((f"bolt {n}", "1") for n in range(300)))
    blocks = (
        Block(BlockKind.HEADING, "Stock", 1),
        *[Block(BlockKind.PARAGRAPH, sentences)] * 2,
        Block(BlockKind.TABLE, table=table),
        Block(BlockKind.HEADING, "仓库", 1),
        Block(BlockKind.PARAGRAPH, "".join(f"第{n}号货架已满。" for n in range(150))),
    )
    document = Document("d", ParsedDocument((Page(1, blocks),)))
    text = without_spaces("".join(block.content for block in blocks))
    chunks = chunk_document(document.parsed, ChunkSettings(chunk_strategy=strategy)).chunks
    shown = shown_spans(document, chunks, 50)
    assert metrics.span_recall([span for spans in shown for span in spans], [Span("d", 0, len(text))]) == 1
    for chunk, spans in zip(chunks, shown, strict=True):
        pieces = [text[span.start : span.end] for span in spans]
        cited = without_spaces(
            chunk.table.markdown() if chunk.table else chunk.content
        )  # not the heading that it repeats
        if chunk.parent_text:
            assert cited in "".join(pieces)
            assert all(piece in without_spaces(chunk.parent_text) for piece in pieces)
        else:
            assert "".join(pieces) == cited
