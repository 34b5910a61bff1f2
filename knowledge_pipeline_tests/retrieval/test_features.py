"""Each feature, on candidates that are made here, and the trust in a name."""

from uuid import uuid4

import pytest

from knowledge_pipeline.analysis.dates import today
from knowledge_pipeline.analysis.terms import term_counts, term_id, word_id
from knowledge_pipeline.editions.preference import Editions
from knowledge_pipeline.retrieval.bm25 import SparseQuery
from knowledge_pipeline.retrieval.candidates import Candidate, Retrieved
from knowledge_pipeline.retrieval.features import FEATURES, features_of
from knowledge_pipeline.retrieval.naming import Naming, named_documents
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import BOOSTS, MODEL, score_parts
from knowledge_pipeline.retrieval.relevance import relevances
from knowledge_pipeline.settings import SearchSettings, Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.indexing.context import Field
from knowledge_pipeline.store.search.evidence import ChunkEvidence, DocumentEvidence, IdentityTerm
from knowledge_pipeline.store.search.legs import Bm25

ACME = word_id("acme")
NAMED = Naming(1.0, {ACME: 1.0}, {ACME: 1.0})
OF_2031 = Naming(1.0, {ACME: 1.0, term_id("2031"): 1.0}, {ACME: 1.0})


def sparse_query(query, **frequencies):
    terms = Query(query, Store(Settings())).terms
    counts = dict.fromkeys(terms.weights, 5) | {word_id(word): count for word, count in frequencies.items()}
    return SparseQuery(Bm25(terms.weights, counts, 0.54, 0.01), terms.weights, 1_000, {})


def row(content="Nothing much.", title="", **given):
    return {"content": content, "title": title, **given}


def found(query, *rows, named=None):
    """Each row is of a document of its own, numbered from 1, unless it says otherwise."""
    sparse, candidates = sparse_query(query), []
    for number, given in enumerate(map(dict, rows), 1):
        title = given.pop("title")
        own = {key: given.pop(key) for key in ("pointed", "max_sim") if key in given}
        counts = term_counts(f"{title}\n{given['content']}")
        values = {"name_id": number, "cosine": 0.8, "digest": number, "length": sum(counts.values()), **given}
        values |= {"counts": [counts.get(term, 0) for term in sparse.terms], "focused_cosine": values["cosine"]}
        chunk = ChunkEvidence(uuid4(), heading_terms=list(term_counts(title)), headings=title, **values)
        candidates.append(Candidate(chunk, 0, True, 0.7, **own))
    documents = {each.chunk.name_id: DocumentEvidence("a.md", 100) for each in candidates}
    retrieved = Retrieved(candidates, sparse, named or {}, documents, True, Editions(query, today()))
    return retrieved, features_of(retrieved, Query(query, Store(Settings())))


# The feature is higher for the first row than for the second. Any others are context.
CASES = {
    "coverage": ("valve test", row("A valve test."), row("A test.", title="Valve")),
    "complete": ("valve test", row("test the valve"), row("valve valve valve")),
    "word_pairs": ("valve test", row("valves in testing"), row("test valve")),
    "initials": ("the PTO rules", row("Rules for paid time off."), row("Rules for paid leave.")),
    "nearest": ("valve", row(cosine=0.9), row(cosine=0.8)),
    "paraphrase": ("valve", row(cosine=0.9), row(cosine=0.8)),
    "names": ("the staff of NVK", row(), row(), row("Our symbol is NVK.", name_id=1, ordinal=40)),
    "context_words": ("yacht fee", row("The fee.", ordinal=5), row("The fee."), row("Yachts.", name_id=1, ordinal=4)),
    "heading": ("balance sheet", row(title="Balance sheet"), row(title="Notes on the balance of trade")),
    "row_label": (
        "net sales",
        row("| Net sales | 4 |", is_table=True),
        row("| Net cost of sales | 4 |", is_table=True),
    ),
    "meaning": ("valve", row(cosine=0.9), row(cosine=0.8)),
    "document_words": ("yacht fee", row("The fee."), row("The fee."), row("Yachts.", name_id=1, ordinal=40)),
    "word_rank": ("valve", row("valve"), row("valve and a great deal else besides")),
    "table": ("valve", row(is_table=True), row()),
    "position": ("valve", row(ordinal=90), row(ordinal=2)),
    "opening": ("author", row(ordinal=0), row(name_id=1, ordinal=7)),
    "minor": ("valve", row(is_minor=True), row()),
    "phrase": ('"valve test"', row(phrases=1), row()),
    "page": ("valve on page 3", row(pointed=1.0), row(pointed=0.8)),
    "part": ("depth in Figure 3", row("Figure 3: Depth"), row("As Figure 3 shows, the depth varies.")),
    "scan": ("valve", row("", max_sim=9.0, digest=None, cosine=None), row()),
    "held": ("valve test", row("valve test"), row("valve valve")),
    "closeness": ("valve", row(cosine=0.9), row(cosine=0.8)),
    "margin": ("valve", row(cosine=0.9), row(cosine=0.8)),
    "translated": ("valve", row("阀门"), row("tap")),
    "bm25": ("valve", row("valve"), row("valve and a great deal else besides")),
    "cosine": ("valve", row(cosine=0.9), row(cosine=0.8)),
}
# The namings of the first and the second document.
NAMINGS = {
    "document": (NAMED, None),
    "period": (OF_2031, NAMED),
    "other_document": (None, NAMED),
    "other_subject": (None, NAMED),
    "lacks_period": (NAMED, OF_2031),
}


@pytest.mark.parametrize("name", [feature.__name__ for feature in FEATURES])
def test_each_feature_tells_its_case_apart(name):
    query, *rows = CASES[name] if name in CASES else ("the Acme staff in 2031", row(), row())
    named = {number: naming for number, naming in enumerate(NAMINGS.get(name, ()), 1) if naming}
    first, second, *_ = found(query, *rows, named=named)[1][name]
    assert first > second


def test_every_weight_is_a_features_and_has_the_sign_that_its_reason_gives():
    weights = [*MODEL.ranking.items(), *BOOSTS.items(), *MODEL.relevance["hybrid"].items()]
    assert {name for name, _ in weights} - {feature.__name__ for feature in FEATURES} == {"bias"}
    assert {name for name, weight in weights if weight <= 0} == {
        "position",
        "minor",
        "bias",
        "other_document",
        "other_subject",
        "lacks_period",
    }


def test_a_documents_name_does_not_lead_to_its_cover():
    rows = row("Acme annual report of Acme"), row("The staff grew.", name_id=1, ordinal=50)
    cover, body = found("Acme staff", *rows, named={1: NAMED})[1]["coverage"]
    assert cover < body / 3


def test_a_passage_that_has_the_name_is_not_about_another_subject():
    rows = row(), row("Acme pays its staff well."), row()
    assert found("the Acme staff", *rows, named={1: NAMED})[1]["other_subject"].tolist() == [0, 0, 1]


def test_another_report_of_the_same_company_is_not_about_another_subject():
    named = {1: NAMED, 2: Naming(0.5, NAMED.fields, NAMED.names)}
    assert found("the Acme staff", row(), row(), row(), named=named)[1]["other_subject"].tolist() == [0, 0, 1]


def test_meaning_counts_for_more_only_while_no_candidate_has_the_words():
    assert not found("valve", row("valve", cosine=0.9), row(cosine=0.8))[1]["paraphrase"].any()


def test_a_page_of_a_named_document_comes_before_its_cover_and_that_page_of_others():
    rows = row("Acme", title="Acme", cosine=0.95), row(name_id=1, pointed=0.8), row("About Acme.", pointed=1.0)
    retrieved, features = found("What is on page 4 of Acme?", *rows, named={1: NAMED})
    assert sum(score_parts(retrieved.candidates, features, SearchSettings()).values()).argmax() == 1
    assert relevances(retrieved, features, Query("page 4 of Acme", Store(Settings())))[1] == 1


def test_an_example_of_an_answer_names_no_page_or_phrase():
    query = Query('Where is the logo on page 3? Give a list like ["Page 2", "Part B"].', Store(Settings()))
    assert (list(query.terms.places.pages), query.phrases) == (["3"], [])


def test_references_are_minor_unless_they_are_asked_for():
    references = row("Smith, 2019.", title="References", is_minor=True)
    assert [found(query, references)[1]["minor"][0] for query in ("smith", "the references")] == [1, 0]


def test_only_the_search_of_one_document_leans_to_its_opening():
    assert not found("author", row(), row())[1]["opening"].any()


def scores(query, *rows, **settings):
    retrieved, features = found(query, *rows)
    return sum(score_parts(retrieved.candidates, features, SearchSettings(**settings)).values()).tolist()


def test_an_exact_identifier_beats_the_nearest_meaning_and_a_stray_word_does_not():
    exact, near = scores("zx9000", row("Order the zx9000.", cosine=0.75), row(cosine=0.9))
    assert exact > near
    stray, near = scores("when do the old ferries leave harbour", row("old", cosine=0.75), row(cosine=0.9))
    assert stray < near


@pytest.mark.parametrize("fusion", ["weighted", "rrf"])
def test_the_best_scan_page_ranks_between_a_chunk_with_the_words_and_one_that_is_only_near(fusion):
    scans = [row("", max_sim=score, digest=None, cosine=None) for score in (14.0, 9.0)]
    with_words, near, best, worst = scores("pump", row("pump", cosine=0.9), row(cosine=0.89), *scans, fusion=fusion)
    assert with_words >= best > max(near, worst)


def test_rank_fusion_sums_reciprocal_ranks_and_ignores_chunks_without_a_term():
    fused = scores("pump", row(cosine=0.9), row("pump", cosine=0.84), row(cosine=0.75), fusion="rrf")
    assert fused == pytest.approx([1 / 61, 1 / 62 + 1 / 61, 1 / 63])


def sureness(query, *identities, **frequencies):
    """An identity is a word, its document, its field, and how many of that document's 50 chunks hold it."""
    rows = [IdentityTerm(word_id(word), *place, 50, True) for word, *place in identities]
    named = named_documents(rows, sparse_query(query, **frequencies), Query(query, Store(Settings())), 20)
    return {name: naming.sureness for name, naming in named.items()}


def test_a_word_names_a_document_only_if_its_uses_gather_there():
    identities = ("acme", 1, Field.OPENING, 38), ("guidance", 2, Field.LABEL, 30)
    assert sureness("acme guidance", *identities, acme=40, guidance=300) == {1: 1.0, 2: 0.0}


def test_a_word_in_lower_case_needs_more_than_one_use_to_name_a_document():
    identity = ("rate", 1, Field.LABEL, 1)
    assert [sureness(query, identity, rate=1) for query in ("the rate", "the Rate")] == [{1: 0.0}, {1: 1.0}]


def test_a_proper_name_in_a_label_names_its_document_though_another_mentions_it_once():
    named = [sureness("the fee of Acme", ("acme", 1, field, 1), acme=2)[1] for field in (Field.LABEL, Field.OPENING)]
    assert named[0] > 0.5 > named[1]


@pytest.mark.parametrize(("period", "term"), [("Q3", "q3"), ("March 2031", "march"), ("7 March 2031", "march")])
def test_a_period_names_no_document(period, term):
    named = sureness(f"Acme in {period}", ("acme", 1, Field.OPENING, 5), (term, 2, Field.LABEL, 5))
    assert named == {1: 1.0, 2: 0.0}


def test_a_word_of_the_opening_does_not_choose_among_the_documents_of_one_name():
    identities = ("acme", 1, Field.LABEL, 20), ("acme", 2, Field.LABEL, 20), ("north", 2, Field.OPENING, 5)
    assert sureness("Acme in North America", *identities, acme=40)[1] > 0.5
