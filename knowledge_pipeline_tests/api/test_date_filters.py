"""The key `date` filters by a document's own date, and a tag's time is read when the tag is written."""

import pytest

from knowledge_pipeline.api.filters import conditions_of
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.installation import fresh_store, put
from knowledge_pipeline_tests.store.test_backup import FORMATS, released_store

FILES = {
    "day.md": "# Harbour\n\nEffective 1 March 2025.\n\nTides in the harbour.",
    "quarter.md": "# Report for Q1 2025\n\nTides in the bay.",
    "year.md": "# Tables 2025\n\nTides at the cape.",
    "none.md": "Tides on the coast.",
}
ALL = {"day", "quarter", "year", "none", "tagged"}


@pytest.fixture(scope="module")
def library(cluster, tmp_path_factory):
    with fresh_store(cluster, tmp_path_factory.mktemp("dates")) as store, serving_embeddings() as endpoint:
        library = Library(store, "default")
        library.configure(visual=False, embedding_profile=endpoint.profile())
        put(store, FILES)
        put(store, {"tagged.md": "Effective 1 March 2025.\n\nTides upriver."}, metadata={"date": "20240301"})
        yield library


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("date>=2025", {"day", "quarter", "year"}),
        ("date<2025", {"tagged"}),
        ("date>2025-02", {"day"}),
        ("date=2025", {"day", "quarter", "year"}),
        ("date=2025-Q1", {"day", "quarter"}),
        ("date=2025-03", {"day"}),
        ("date=2025-01", set()),
        ("date in 1 March 2025, 2024", {"day", "tagged"}),
        ("date!=2025-03", ALL - {"day"}),
    ],
)
def test_date_is_the_documents_own(library, where, expected):
    assert {hit.document_name[:-3] for hit in library.search("tides", where=where, top_k=20)} == expected


@pytest.mark.slow
@pytest.mark.parametrize("revision", ["0001", "0005"])
def test_the_tags_of_a_released_store_are_filtered_before_any_backfill(store, tmp_path, revision):
    tags = '{"date": "2024-03-01T23:30:00-08:00", "signed": "2023年11月"}'
    tagging = f"UPDATE kp.documents SET metadata = '{tags}' WHERE id = (SELECT min(id) FROM kp.documents)"
    store = released_store(store, FORMATS / f"{revision}.sql.gz", tmp_path, tagging)

    def count(*where):
        wanted = Filter(conditions=[[each] for each in conditions_of(where)])
        with store.transaction() as db:
            query = f"SELECT FROM kp.documents WHERE {wanted.on_versions().as_string(db)}"
            return db.execute(query, wanted.parameters(0)).rowcount

    assert [count("date=2024-03-01", f"signed{bound}") for bound in (">=2023-11", ">2023-11")] == [1, 0]
    store.close()
