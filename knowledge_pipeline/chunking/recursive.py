from knowledge_pipeline.chunking.flows import Flow, flows
from knowledge_pipeline.chunking.packing import Piece, pack
from knowledge_pipeline.chunking.provenance import boxes_of
from knowledge_pipeline.chunking.splitting import PROSE_MARKS, split
from knowledge_pipeline.document import BlockPart, Chunk, ParsedDocument
from knowledge_pipeline.settings import ChunkSettings


def recursive(parsed: ParsedDocument, settings: ChunkSettings) -> list[Chunk]:
    return [chunk for flow in flows(parsed) for chunk in _cut(flow, settings.chunk_size)]


def _cut(flow: Flow, size: int) -> list[Chunk]:
    if flow.table:
        at = flow.table
        content = f"{flow.text}\n\n{at.block.content}".strip()
        title = at.path[-1].title if at.path else None
        parts = (BlockPart(at.number),)
        return [Chunk(content, at.page, at.page, title, at.block.boxes, at.block.table, parts, "table")]
    wholes = [Piece(*flow.span(n), 9) for n in range(len(flow.prose))]
    pieces = [piece for whole in wholes for piece in split(flow.text, whole, size, 0, PROSE_MARKS)]
    chunks = []
    for group in pack(flow.text, pieces, size):
        start, end = pieces[group[0]].start, pieces[group[-1]].end
        held = [flow.prose[n] for n in flow.within(start, end)]
        parts = tuple(BlockPart(p.number) for p in held)
        boxes = boxes_of(parts, {p.number: p.block.boxes for p in held})
        title = held[-1].path[-1].title if held[-1].path else None
        chunks.append(Chunk(flow.text[start:end], held[0].page, held[-1].page, title, boxes, parts=parts))
    return chunks
