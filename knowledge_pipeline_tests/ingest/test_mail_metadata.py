from dataclasses import replace

from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline_tests.installation import prose, put, rows, work_off


def mail(subject):
    return f"Subject: {subject}\nFrom: Ann <ann@example.org>\n\n{prose('pump', 1)}".encode()


def test_a_messages_headers_are_its_metadata_beside_the_users_tags_and_are_masked_at_once(store, quick_library):
    def tags(**options):
        return quick_library.search("pump", mode="sparse", **options)[0].metadata

    put(store, {"a.eml": mail("Draft")})
    admit(store, "default", [replace(Upload.of_bytes("a.eml", mail("Draft")), metadata={"team": "hr"})])
    assert tags(where={"subject": "Draft"}) == {"subject": "Draft", "from": "Ann <ann@example.org>", "team": "hr"}
    put(store, {"a.eml": mail("Final")})
    assert tags() == {"subject": "Final", "from": "Ann <ann@example.org>", "team": "hr"}

    quick_library.configure(pii_mask=True)
    admit(store, "default", [replace(Upload.of_bytes("a.eml", mail("Final")), metadata={"team": "it"})])
    assert "example.org" not in str(rows(store, "SELECT metadata FROM kp.documents") + quick_library.documents())
    work_off(store)
    assert tags() == {"subject": "Final", "from": "Ann <[EMAIL]>", "team": "it"}
