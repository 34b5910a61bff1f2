"""Admits a chat log as a series of numbered documents, unless that would drop messages that are already stored."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.admission import Admission, admit_in
from knowledge_pipeline.ingest.intake.origins import describe_source
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import check_name, check_size
from knowledge_pipeline.ingest.labels.inheritance import label_container
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.publish import delete_name
from knowledge_pipeline.parsing.text.chat import chat_documents
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store

SLICE = re.compile(r"\d{4,}\.md")


def admit_chat(
    store: Store, library: str, log: Upload, may_drop: bool, lease_token: int | None = None
) -> tuple[list[Admission], list[DocumentRow]]:
    """Admit a log as slices, numbered in order. Return their admissions, and the leftover slices that were deleted."""
    check_name(log.name, store.settings)
    check_size(log.name, log.size, store.settings)
    slices = [
        replace(log, name=name, size=len(data), open=partial(io.BytesIO, data))
        for name, data in chat_documents(log.name, log.read(log.size), store.settings)
    ]
    folder = slices[0].name.rpartition("/")[0] + "/"
    with store.transaction() as db:
        target = libraries.get(db, library, lock="share")
        labels = label_container(db, target.id, folder[:-1], log.own, log.groups, SLICE.fullmatch)  # takes a lock
        below = documents.in_folder(db, target.id, folder)
        stored = [each for each in below if each.is_live and SLICE.fullmatch(each.name.removeprefix(folder))]
        if not may_drop:
            _check_nothing_dropped(store, stored, slices)
        names = {upload.name for upload in slices}
        leftover = [document for document in stored if document.name not in names]
        for document in leftover:
            documents.lock_name(db, target.id, document.name)
            delete_name(db, document)
        admissions = admit_in(store, db, target, [replace(each, part_of=labels) for each in slices], lease_token)
    switch_if_ready(store, library)
    return admissions, leftover


def _check_nothing_dropped(store: Store, stored: Sequence[DocumentRow], slices: Sequence[Upload]) -> None:
    known = _messages(store.blobs.read(document.blob_sha) for document in stored)
    if dropped := (known - _messages(upload.read(upload.size) for upload in slices)).total():
        folder = stored[0].name.rpartition("/")[0]
        source = describe_source(stored[0].source)
        reason = f"this log lacks {dropped} of the {known.total()} messages that {folder}/ has from {source}"
        remedy = "keep both by giving it a --prefix, or drop them with --replace"
        raise IngestError(ErrorCode.NAME_TAKEN, f"{reason}; {remedy}")


def _messages(slices: Iterable[bytes]) -> Counter[bytes]:
    """Count the messages of some slices. A slice has a heading, and then a paragraph for each message."""
    return Counter(message for data in slices for message in data.strip().split(b"\n\n")[1:])
