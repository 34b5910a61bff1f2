"""Small parsed documents, and stand-ins for the tools that a strategy is lent."""

import random
import zlib

import numpy as np

from knowledge_pipeline.chunking import ChunkTools, chunk_document
from knowledge_pipeline.document import Block, BlockKind, Page, PageKind, ParsedDocument, Table
from knowledge_pipeline.settings import ChunkSettings


def heading(text, level=1):
    return Block(BlockKind.HEADING, text, level)


def code(text):
    return Block(BlockKind.CODE, text)


def table(header, *rows, boxes=()):
    return Block(BlockKind.TABLE, table=Table(tuple(header), tuple(map(tuple, rows))), boxes=tuple(boxes))


def paged(kind, *pages):
    """A string stands for a paragraph."""
    blocks = [tuple(Block(BlockKind.PARAGRAPH, b) if isinstance(b, str) else b for b in page) for page in pages]
    return ParsedDocument(tuple(Page(number, page) for number, page in enumerate(blocks, 1)), kind)


def document(*blocks):
    return paged(PageKind.DOCUMENT, blocks)


def sentences(count, seed=0, words=(6, 20)):
    draw = random.Random(seed)
    vocabulary = ["".join(draw.choices("abcdefghij", k=draw.randint(2, 8))) for _ in range(300)]
    return [" ".join(draw.choices(vocabulary, k=draw.randint(*words))).capitalize() + "." for _ in range(count)]


def chunking(parsed, strategy="recursive", tools=None, **settings):
    return chunk_document(parsed, ChunkSettings(chunk_strategy=strategy, **settings), tools or ChunkTools())


def chunks(parsed, strategy="recursive", tools=None, **settings):
    result = chunking(parsed, strategy, tools, **settings)
    assert (result.strategy, result.notes) == (strategy, ())
    return result.chunks


class ByteEncoder:
    """A token for each byte: the worst that a tokenizer does."""

    def __init__(self, max_tokens, supports_late=True):
        self.max_tokens = max_tokens
        self.supports_late = supports_late
        self.counted = []

    def count_tokens(self, texts):
        self.counted += texts
        return [len(text.encode()) for text in texts]


def embed_words(texts):
    vectors = np.full((len(texts), 64), 0.01)
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.lower().split():
            vector[zlib.crc32(word.encode()) % 64] += 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
