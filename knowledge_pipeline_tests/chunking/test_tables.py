from knowledge_pipeline.chunking import ChunkTools
from knowledge_pipeline.chunking.provenance import boxes_of_each
from knowledge_pipeline.document import Box, PageKind
from knowledge_pipeline_tests.chunking.documents import ByteEncoder, chunks, document, heading, paged, sentences, table


def place(row, col):
    return (col / 1000, row / 1000, (col + 1) / 1000, (row + 1) / 1000)


def boxed(*rows, page_of=lambda row: 1):
    boxes = [Box(page_of(r), place(r, c), r, c) for r, row in enumerate(rows) for c in range(len(row))]
    return table(*rows, boxes=boxes)


def assert_boxes_point_at_their_cells(found, block):
    cells = {
        place(r, c): cell for r, row in enumerate((block.table.header, *block.table.rows)) for c, cell in enumerate(row)
    }
    for chunk in found:
        grid = (chunk.table.header, *chunk.table.rows)
        assert len(chunk.boxes) == len(grid) * len(grid[0])
        assert all(grid[box.row][box.col] == cells[box.bbox] for box in chunk.boxes)


def test_a_table_is_one_chunk_under_its_heading_whatever_the_chunk_size():
    block = table(["City", "Rate"], *([f"City {n}", str(n)] for n in range(50)))
    grid, after = chunks(document(heading("Rates"), block, "See above."), chunk_size=100)
    assert (grid.content, grid.table, grid.chunk_type) == (f"Rates\n\n{block.content}", block.table, "table")
    assert (after.preamble, after.content, after.table) == ("Rates", "See above.", None)


def test_a_long_table_is_split_by_rows_with_its_header_boxes_and_pages():
    block = boxed(
        ["No", "Text"], *([str(n), text] for n, text in enumerate(sentences(150))), page_of=lambda row: 1 + row // 60
    )
    found = chunks(paged(PageKind.PAGE, [heading("List"), block], [], []))
    assert [row for chunk in found for row in chunk.table.rows] == list(block.table.rows)
    assert all(chunk.content == f"List\n\n{chunk.table.markdown()}" for chunk in found)
    assert max(len(chunk.table.markdown()) for chunk in found) <= 2_000
    assert [(chunk.page_from, chunk.page_to) for chunk in (found[0], found[-1])] == [(1, 1), (3, 3)]
    assert_boxes_point_at_their_cells(found, block)


def test_boxes_that_arrive_later_are_the_ones_that_the_chunker_would_have_given():
    block = boxed(["Text"], *([text] for text in sentences(80)))
    bare = chunks(document("Intro.", table(block.table.header, *block.table.rows)))
    assert list(boxes_of_each((chunk.parts for chunk in bare), {1: block})) == [
        c.boxes for c in chunks(document("Intro.", block))
    ]


def test_the_token_limit_splits_a_short_table_by_rows():
    block = table(["城市"], *([f"第{n}个城市"] for n in range(40)))
    found = chunks(document(block), tools=ChunkTools(ByteEncoder(200)))
    assert max(len(chunk.indexed_text.encode()) for chunk in found) <= 200
    assert [row for chunk in found for row in chunk.table.rows] == list(block.table.rows)


def test_a_cell_that_holds_an_article_continues_in_further_rows():
    article = " ".join(sentences(120))
    found = chunks(document(table(["Title", "Body", "Year"], ["Otters", article, "2020"])))
    assert {chunk.table.header for chunk in found} == {("Title", "Body", "Year")}
    columns = zip(*(row for chunk in found for row in chunk.table.rows), strict=True)
    assert [" ".join(column).strip() for column in columns] == ["Otters", article, "2020"]
    assert max(len(chunk.content) for chunk in found) <= 2_000
    assert found[-1].preamble == "Otters"


def test_a_very_wide_row_is_split_by_columns():
    block = boxed([f"Question {n}" for n in range(300)], [f"Answer {n}" for n in range(300)])
    found = chunks(document(block))
    assert [cell for chunk in found for cell in chunk.table.rows[0]] == list(block.table.rows[0])
    assert max(len(chunk.content) for chunk in found) <= 2_000
    assert_boxes_point_at_their_cells(found, block)
