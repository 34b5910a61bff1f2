import pytest

from knowledge_pipeline.api.ingest import ingest, offers_of, upload
from knowledge_pipeline.api.sources import follow, sync_sources
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.installation import work_off, write
from knowledge_pipeline_tests.parsing.text_files import read


def message(number, text, *headers):
    head = [f"Message-ID: <{number}@example.org>", f"Date: {number} Feb 2026 09:12:00 +0000", *headers]
    return "\n".join(
        ["From - Tue Feb  3 09:12:00 2026", *head, "From: ann@example.org", "Subject: Vans", "", text, "\n"]
    )


FIRST = message(1, "The van hire costs 300 a week.")
REPLY = message(2, "The van hire costs 340 a week.", "In-Reply-To: <1@example.org>")


@pytest.mark.parametrize("path", ["inbox.mbox", "Inbox.mbox/mbox"])
def test_a_followed_mailbox_is_a_folder_whose_messages_keep_their_names(store, quick_library, tmp_path, path):
    def sync(*messages):
        write(tmp_path / "drive", {path: "".join(messages)})
        results = sync_sources(store, "default")
        work_off(store)
        return [(result.name.removeprefix(f"{path}/")[:10], result.status) for result in results]

    (tmp_path / "drive").mkdir()
    options = SourceOptions(mirror_deletions=True, readers=("*.mbox=hr",), base_url="https://example.org/d")
    follow(store, "default", str(tmp_path / "drive"), options)
    assert sync(FIRST) == [("2026-02-01", "pending")]
    assert sync(REPLY, FIRST) == [("2026-02-02", "pending")]
    hits = quick_library.search("van hire costs", mode="sparse")
    assert ["340" in hit.content for hit in hits] == [True, False]
    assert hits[0].url == f"https://example.org/d/{path}"
    assert [info.readers for info in quick_library.documents()] == [("hr",), ("hr",)]
    assert sync(REPLY) == [("2026-02-01", "deleted")]


def test_a_purged_message_stays_out_of_the_next_copy_and_the_mailbox_goes_as_a_whole(store, quick_library, tmp_path):
    def offer(*messages):
        write(tmp_path, {"inbox.mbox": "".join(messages)})
        results = ingest(store, "default", offers_of(store, [tmp_path / "inbox.mbox"]))
        work_off(store)
        return results

    quick_library.delete(offer(FIRST)[0].name, purge=True)
    as_read = FIRST.replace("From: ann", "X-Mozilla-Status: 0001\nStatus: RO\nFrom: ann")
    assert [result.status for result in offer(as_read, REPLY)] == ["skipped", "pending"]
    quick_library.delete("inbox.mbox", purge=True)
    assert quick_library.documents() == []


def test_an_upload_that_is_no_mailbox_is_refused(store, quick_library):
    with pytest.raises(IngestError, match=r"a\.mbox is corrupt, or not a mailbox"):
        upload(store, "default", [Upload.of_bytes("a.mbox", b"Some words")])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_messages_begin_only_at_separators_and_deleted_ones_are_left_out(line_end):
    text = message(1, "From here on it is 9:30.\nNote: a\n\n>From there") + message(2, "Gone", "X-Mozilla-Status: 0009")
    text += REPLY.replace("- Tue Feb  3 09:12:00", "17912@xxx Tue Feb 03 09:12:00 +0000")
    blocks = read("a.mbox", text.replace("\n", line_end))
    assert blocks.count((1, "Vans")) == 2
    assert "From there" in blocks
    assert "Gone" not in blocks
