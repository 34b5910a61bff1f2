"""A filter finds mail by one address, one name or one day, with the tags as every release has stored them."""

import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.installation import fresh_store, put

HEADERS = {
    "ann": 'From: "Lee, Ann" <Ann@Example.com>\nTo: bo@example.com, Émile <em@example.fr>\nDate: 1 Mar 27 23:30 -0800',
    "bo": "From: bo@example.com\nTo: Team: ann@example.com, 张三 <zs@example.cn>;\nDate: 2 Mar 2027 00:00 +0800",
    "eve": 'From: "ann@example.com" <joann@example.com.cn>\nCc: Bo <bo@example.com>\nDate: 28 Feb 2027 09:00 +0000',
}
TAGS = {
    "outlook": {"to": "Cy Park <cy@example.com>; Di <di@example.com>", "signed": "2027-03-01T10:00:00"},
    "year": {"date": "2027", "release": "2027-01-15"},
}
ALL = {*HEADERS, *TAGS}


@pytest.fixture(scope="module")
def mail(cluster, tmp_path_factory):
    with fresh_store(cluster, tmp_path_factory.mktemp("mail")) as store, serving_embeddings() as endpoint:
        library = Library(store, "default")
        library.configure(visual=False, embedding_profile=endpoint.profile())
        put(store, {f"{name}.eml": f"{text}\nSubject: Tides\n\nTides of {name}." for name, text in HEADERS.items()})
        for name, tags in TAGS.items():
            put(store, {f"{name}.txt": f"Tides of {name}."}, metadata=tags)
        yield library


def found(library, *where):
    return {hit.document_name.partition(".")[0] for hit in library.search("tides", where=where, top_k=20)}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        *(("from", value, {"ann"}) for value in ("ann@example.com", "ANN@example.COM", "A. Lee <ann@example.com>")),
        *(("from", value, set()) for value in ("example.com", "nn@example.com", "Ann", "ann@example.co")),
        *(("to", value, {"ann"}) for value in ("bo@example.com", "em@example.fr", "émile", "ÉMILE")),
        *(("to", value, {"bo"}) for value in ("ann@example.com", "zs@example.cn", "张三")),
        *(("to", value, {"outlook"}) for value in ("di@example.com", "cy park")),
        ("cc", "bo@example.com", {"eve"}),
        *(("date", value, {"ann"}) for value in ("2027-03-01", "2027/3/1", "2027年3月1日", "20270301")),
        ("date", "2027-03-01T23:30:00-08:00", {"ann"}),
        ("date", "2027-03", {"ann", "bo"}),
        ("date", "2027", {"ann", "bo", "eve", "year"}),
        ("date", "2027-01-01", set()),
        ("signed", "2027-03-01", {"outlook"}),
        ("release", "2027.1", set()),
    ],
)
def test_a_condition_and_its_negation_part_the_mail(mail, key, value, expected):
    assert (found(mail, f"{key}={value}"), found(mail, f"{key}!={value}")) == (expected, ALL - expected)


def test_lists_and_several_conditions(mail):
    assert found(mail, "from in ann@example.com, bo@example.com") == {"ann", "bo"}
    assert found(mail, "date not in 2027-03-01, 2027-02-28") == ALL - {"ann", "eve"}
    assert found(mail, "to=bo@example.com", "to=em@example.fr", "from=Lee, Ann") == {"ann"}
