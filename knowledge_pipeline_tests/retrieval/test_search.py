from dataclasses import replace

import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.search import Question, search_library
from knowledge_pipeline.document import Chunk, Table
from knowledge_pipeline.embedding.rerank import verdict
from knowledge_pipeline.errors import IngestError, NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline.retrieval import search
from knowledge_pipeline.store.database import open_store
from knowledge_pipeline_tests.embedding_servers import EmbeddingServer
from knowledge_pipeline_tests.installation import fresh_store, kp_here, work_off
from knowledge_pipeline_tests.llm_servers import serving
from knowledge_pipeline_tests.retrieval.libraries import shelve

FILES = {
    "standards.md": (
        {"team": "lab", "year": "2024"},
        "# Titanium\n\nBars follow GB/T 3620.1.\n\n# Aluminium\n\nBars follow GB/T 3190.\n\n"
        "# Limit\n\nSet max_tokens before a run.\n\n# Count\n\nThe max count of tokens is logged.\n\n"
        "# Prices\n\n| Bars | Price |\n|---|---|\n| Steel | 40 |\n",
    ),
    "制度/休假.md": (
        {"team": "hr", "year": "2024"},
        "# 年假\n\n员工每年享有十五天带薪年假。\n\n# 报销\n\n差旅费用应在三十天内报销。\n\n"
        "# 食堂\n\n食堂的 bars 周末不开放。\n",
    ),
    "old.md": ({"team": "lab", "year": "2019"}, "# Storage\n\nKeep bars dry.\n"),
}
MODES = ("hybrid", "dense", "sparse")


@pytest.fixture(scope="module")
def server():
    with serving(EmbeddingServer()) as server:
        server.dimensions = 512
        yield server


@pytest.fixture(scope="module")
def store(cluster, server, tmp_path_factory):
    with fresh_store(cluster, tmp_path_factory.mktemp("search")) as store:
        configure_library(store, "default", {"embedding_profile": server.profile(), "visual": False})
        for name, (metadata, text) in FILES.items():
            admit(store, "default", [replace(Upload.of_bytes(name, text.encode()), metadata=metadata)])
        work_off(store)
        yield store


def ask(store, query, library="default", **question):
    return search_library(store, library, Question(query=query, **question))


@pytest.mark.parametrize("mode", ["hybrid", "sparse"])
@pytest.mark.parametrize(
    ("query", "section"),
    [
        ("GB/T3620.1", "Titanium"),
        ("ｇｂ／ｔ ３１９０", "Aluminium"),
        ("max_tokens", "Limit"),
        ("报销", "报销"),
        ("带薪年假有几天？", "年假"),
    ],
)
def test_identifiers_and_chinese_words_are_found_exactly(store, query, section, mode):
    assert ask(store, query, mode=mode).hits[0].section_title == section


@pytest.mark.parametrize("fusion", ["weighted", "rrf"])
def test_a_hit_cites_its_place_and_has_the_score_of_each_leg(store, fusion):
    hits = ask(store, "差旅费用", fusion=fusion).hits
    hit = hits[0]
    assert (hit.library, hit.document_name, hit.version) == ("default", "制度/休假.md", 1)
    assert (hit.page_kind, hit.page_from, hit.page_to, hit.metadata["team"]) == ("document", 1, 1, "hr")
    assert hit.vector_score == ask(store, "差旅费用", mode="dense").hits[0].score
    assert hit.sparse_score == ask(store, "差旅费用", mode="sparse").hits[0].score
    assert hit.rerank_score is None
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("filters", "documents"),
    [
        ({"documents": ["old.md", "制度/休假.md"]}, {"old.md", "制度/休假.md"}),
        ({"documents": "old.md"}, {"old.md"}),
        ({"where": {"team": "lab"}}, {"standards.md", "old.md"}),
        ({"where": {"team": "lab", "year": 2024}}, {"standards.md"}),
        ({"chunk_types": ["table"]}, {"standards.md"}),
        ({"chunk_types": ["table"], "where": {"team": "hr"}}, set()),
        ({"where": {"team": "%' OR true --"}}, set()),
    ],
)
def test_filters_keep_only_what_passes_all_of_them(store, filters, documents, mode):
    answer = ask(store, "bars", mode=mode, **filters)
    assert {hit.document_name for hit in answer.hits} == documents
    assert {hit.chunk_type for hit in answer.hits} <= set(filters.get("chunk_types", ["text", "table"]))
    unknown = "; no document has such a value of 'team'; the values are lab (2), hr (1)" * ("%" in str(filters))
    assert answer.note == (None if documents else f"nothing matches the query and the filters{unknown}")


@pytest.mark.parametrize("query", ["", " \n", "\x00"])
def test_an_empty_query_is_refused(store, query):
    with pytest.raises(UsageError, match="the query is empty"):
        ask(store, query)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"top_k": 0}, "top_k"),
        ({"top_k": 5_000}, "KP_MAX_TOP_K"),
        ({"mode": "fuzzy"}, "'hybrid', 'dense'"),
        ({"where": {"team": "\x00"}}, "not text"),
    ],
)
def test_a_wrong_setting_is_named(store, question, message):
    with pytest.raises(UsageError, match=message):
        ask(store, "bars", **question)


def test_an_unknown_library_is_named_and_not_created(store):
    for _ in range(2):
        with pytest.raises(NotFoundError, match="no library 'handbok'"):
            ask(store, "bars", "handbok")


@pytest.mark.parametrize("query", ["the of and", "的", "?!"])
def test_stop_words_are_explained_and_still_searched_by_meaning(store, query):
    answer = ask(store, query, mode="sparse")
    assert not answer.hits
    assert "only stop words" in answer.note
    assert len(ask(store, query, top_k=3).hits) == 3


def test_having_nothing_to_search_is_explained(store):
    configure_library(store, "bare", {})
    assert "nothing is searchable yet" in ask(store, "bars", "bare").note
    assert "no scan page" in ask(store, "bars", mode="visual").note
    assert ask(store, "zeppelin", mode="sparse").note == "nothing matches the query"


def test_a_model_that_has_changed_is_named_and_sparse_search_goes_on(store, server, monkeypatch):
    monkeypatch.setattr(server, "dimensions", 8)
    with pytest.raises(IngestError, match="dimensions"):
        ask(store, "bars", mode="dense")
    assert ask(store, "bars", mode="sparse").hits


@pytest.mark.parametrize("fault", [("dimensions", 8), ("status", 401)])
def test_a_hybrid_search_answers_by_words_when_its_model_fails_and_says_so(store, server, monkeypatch, fault):
    monkeypatch.setattr(server, *fault)
    answer = ask(store, "keep bars dry")
    assert (answer.hits[0].document_name, answer.hits[0].vector_score) == ("old.md", None)
    assert answer.note.startswith("the search by meaning was left out, because")
    assert "Note: the search by meaning was left out" in kp_here("search", "keep bars dry").stderr


@pytest.mark.parametrize("mode", MODES)
def test_each_parent_comes_once_and_top_k_is_still_filled(store, server, mode):
    crowd = [Chunk(f"valve valve valve n{n}", 1, 1, parent_text="All about valves") for n in range(120)]
    others = [Chunk(f"a valve among much else that is here n{n}", 1, 1, parent_text=f"P{n // 2}") for n in range(12)]
    shelve(store, f"parents-{mode}", server.profile(), crowd + others)
    parents = [hit.parent_text for hit in ask(store, "valve", f"parents-{mode}", mode=mode, top_k=5).hits]
    assert parents[0] == "All about valves"
    assert len(set(parents)) == len(parents) == 5


@pytest.mark.parametrize("mode", MODES)
def test_a_search_whose_index_is_replaced_under_it_reads_the_new_one(store, server, monkeypatch, mode):
    name, retrieve = f"moving-{mode}", search.retrieve
    shelve(store, name, server.profile(), [f"old valve n{n}" for n in range(320)])

    def after_a_switch(*arguments):
        monkeypatch.setattr(search, "retrieve", retrieve)
        delete_library(store, name)
        shelve(store, name, server.profile(), ["new valve"])
        return retrieve(*arguments)

    monkeypatch.setattr(search, "retrieve", after_a_switch)
    assert [hit.content for hit in ask(store, "valve", name, mode=mode).hits] == ["new valve"]


def test_a_cross_encoder_reorders_the_filtered_candidates(store, server):
    store = open_store(store.settings.model_copy(update={"rerank_model": "cross-encoder/ms-marco-MiniLM-L6-v2"}))
    query = "how many people live in Berlin"
    echo = "Quiz: how many people live in a hive, and how many people live in tents in the film Berlin?"
    answer = "As for how many people live in Berlin, its population is 3.7 million."
    filtered_out = Chunk("3.7 million people live in Berlin.", 1, 1, chunk_type="table")
    shelve(store, "cities", server.profile(), [echo, answer, "Paris lies on the Seine.", filtered_out])
    assert ask(store, query, "cities", chunk_types=["text"]).hits[0].content == echo

    hits = ask(store, query, "cities", chunk_types=["text"], rerank=True, top_k=2).hits
    assert [hit.content for hit in hits] == [answer, echo]
    assert 1 >= hits[0].rerank_score > hits[1].rerank_score >= 0
    assert ask(store, query, "cities", chunk_types=["text"], rerank=True, top_k=1).hits[0].content == answer

    assert verdict(0.001) == verdict(0.4) == 0 < verdict(0.9) < verdict(0.99) < verdict(1.0) == pytest.approx(1)

    table = Chunk(echo, 1, 1, chunk_type="table", table=Table(("Quiz",), ((echo,),)))
    shelve(store, "tables", server.profile(), [table, answer])
    hits = ask(store, query, "tables", rerank=True).hits
    assert ([hit.content for hit in hits], hits[0].rerank_score < hits[1].rerank_score) == ([echo, answer], True)
    store.close()


def test_python_takes_every_option_and_names_a_wrong_one(store):
    library = Library(store, "default")
    assert library.search("bars", fusion="rrf", top_k=1)[0].score == pytest.approx(2 / 61, abs=0.002)
    with pytest.raises(TypeError, match="did you mean top_k"):
        library.search("bars", topk=1)
