"""What holds for every strategy, on documents drawn at random."""

from dataclasses import replace
from itertools import count, pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from knowledge_pipeline.chunking import ChunkTools
from knowledge_pipeline.chunking.strategies import STRATEGIES
from knowledge_pipeline.document import Block, BlockKind, Box, Page, PageKind, ParsedDocument, Table
from knowledge_pipeline_tests.chunking.documents import ByteEncoder, chunks, embed_words

FIRST_LETTER = 0x4E00
GAPS = ("", "", " ", " ", "。", ". ", ", ", "\n", "\n    ", "|", " " * 30)
lengths = st.sampled_from([0, 1, 3, 8, 20, 60, 250])


class WordyLlm:
    model, concurrency = "wordy", 1

    def ask(self, system, user, **options):
        return "Some context. " * 40


@st.composite
def documents(draw, kinds):
    """Every letter occurs once and in rising order, so that a chunk shows exactly what it holds."""
    letters, chance = map(chr, count(FIRST_LETTER)), draw(st.randoms(use_true_random=True))

    def text(length):
        gaps = chance.sample(GAPS, chance.randint(1, 5))
        return "".join(next(letters) + chance.choice(gaps) for _ in range(length))

    def block(page):
        kind, box = draw(st.sampled_from([*BlockKind, BlockKind.PARAGRAPH])), Box(page, (0, 0, 1, chance.random()))
        if kind is not BlockKind.TABLE:
            return Block(kind, text(draw(lengths)), draw(st.integers(1, 3)), boxes=(box,))
        width, height = draw(st.integers(1, 4)), draw(st.integers(1, 6))
        rows = [tuple(text(chance.choice([0, 1, 1, 2, 2, 4, 40])) for _ in range(width)) for _ in range(height)]
        return Block(kind, table=Table(rows[0], tuple(rows[1:])), boxes=(box,))

    sizes = draw(st.lists(st.integers(0, 5), min_size=1, max_size=3))
    pages = tuple(Page(n, tuple(block(n) for _ in range(size))) for n, size in enumerate(sizes, 1))
    return ParsedDocument(pages, draw(st.sampled_from(kinds)))


def letters_of(text):
    return [letter for letter in text if ord(letter) >= FIRST_LETTER]


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(derandomize=True, max_examples=80, deadline=None, phases=[Phase.generate])
@given(data=st.data(), size=st.sampled_from([20, 60, 500]), tokens=st.sampled_from([64, 200, 8_000]))
def test_text_order_limits_pages_and_boxes_are_kept(strategy, data, size, tokens):
    parsed = data.draw(documents([kind for kind in PageKind if (strategy, kind) != ("semantic", PageKind.PAGE)]))
    overlap = data.draw(st.sampled_from([0, size // 10, size * 3 // 4]))
    tools = ChunkTools(ByteEncoder(tokens), embed_words, WordyLlm())
    found = chunks(parsed, strategy, tools, chunk_size=size, chunk_overlap=overlap)

    blocks = list(parsed.blocks())
    block_of = {letter: number for number, block in enumerate(blocks) for letter in letters_of(block.content)}
    assert {letter for chunk in found for letter in letters_of(chunk.content)} == set(block_of)
    assert_in_order([c for c in found if not c.table] if parsed.page_kind is PageKind.SLIDE else found, blocks)
    for chunk in found:
        held = [blocks[part.block] for part in chunk.parts]
        assert chunk.content.strip()
        assert len(chunk.indexed_text.encode()) <= tokens
        assert (
            len(chunk.content) <= size or chunk.chunk_type != "text" or all(b.kind is BlockKind.HEADING for b in held)
        )
        uncited = {block_of[letter] for letter in letters_of(chunk.content)} - {part.block for part in chunk.parts}
        assert not uncited or (chunk.table and not any(blocks[number].table for number in uncited))  # a caption
        assert [replace(box, offset=None) for box in chunk.boxes] == [box for block in held for box in block.boxes]
        assert all(chunk.table or 0 <= box.offset < len(chunk.content) for box in chunk.boxes)
        assert (chunk.page_from, chunk.page_to) == (chunk.boxes[0].page, chunk.boxes[-1].page)
        assert chunk.page_from == chunk.page_to or parsed.page_kind in (PageKind.PAGE, PageKind.DOCUMENT)
        if strategy == "parent_child":
            assert chunk.content in chunk.parent_text
        if strategy == "late":
            assert chunk.window.text[chunk.window.start : chunk.window.end] == chunk.content
            assert len(chunk.window.text.encode()) <= min(tokens, 512)


def assert_in_order(found, blocks):
    """Blocks come in order, and so do the first mentions of all letters outside the repeated headers."""
    assert all(a.parts[-1].block <= b.parts[-1].block for a, b in pairwise(found))
    headers = {letter for block in blocks if block.table for letter in letters_of("".join(block.table.header))}
    mentioned = [letter for chunk in found for letter in letters_of(chunk.content) if letter not in headers]
    first_mentions = list(dict.fromkeys(mentioned))
    assert first_mentions == sorted(first_mentions)
