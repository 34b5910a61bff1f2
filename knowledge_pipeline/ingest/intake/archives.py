"""Takes a ZIP archive as a folder: each file in it becomes a document that is named `archive.zip/path`."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from zipfile import ZipInfo

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.admission import Admission, admit
from knowledge_pipeline.ingest.intake.folders import is_passed_over
from knowledge_pipeline.ingest.intake.labels import with_readers_of_siblings
from knowledge_pipeline.ingest.intake.names import prefixed
from knowledge_pipeline.ingest.intake.upload import Upload, unreadable
from knowledge_pipeline.ingest.intake.validation import check_name
from knowledge_pipeline.parsing.archives import Archive, open_archive
from knowledge_pipeline.settings import Limits
from knowledge_pipeline.store import documents, libraries
from knowledge_pipeline.store.database import Store

# These are faults of the store or the request, and would be the same for every file.
NOT_THE_FILES = (ErrorCode.STORAGE_UNAVAILABLE, ErrorCode.INVALID, ErrorCode.NOT_FOUND)


@contextmanager
def opened_archive(upload: Upload, limits: Limits) -> Iterator[Archive]:
    """Open an archive that holds some file, or raise the reason why it is refused as a whole."""
    check_name(upload.name, limits)
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(open_archive(stack.enter_context(upload.open()), limits))
        except IngestError as error:
            raise error.about(upload.name) from error
        except OSError as error:
            raise unreadable(upload.name, error) from error
        if all(is_passed_over(path) for path, _ in archive.members):
            raise IngestError(ErrorCode.EMPTY, f"{upload.name} holds no file")
        yield archive


def admit_archive(
    store: Store, library: str, upload: Upload, holder: int | None
) -> Iterator[tuple[str, Admission | IngestError]]:
    """Admit each file by itself, and yield its name with its admission or refusal."""
    with opened_archive(upload, store.settings) as archive:
        read = lru_cache(maxsize=1)(archive.read)  # admission reads a file's header, and then all of it

        def opened(name: str, entry: ZipInfo) -> io.BytesIO:
            try:
                return io.BytesIO(read(entry))
            except IngestError as error:
                raise error.about(name) from error

        members = [(prefixed(upload.name, path), entry) for path, entry in archive.members if not is_passed_over(path)]
        with store.transaction() as db:
            stored = {
                each.name: each for each in documents.in_folder(db, libraries.get(db, library).id, upload.name + "/")
            }
        seen = set()
        for name, entry in members:
            try:
                if name in seen:
                    raise IngestError(ErrorCode.DUPLICATE_NAME, f"{name} is in its archive twice; the first was taken")
                seen.add(name)
                member = replace(
                    upload, name=name, size=entry.file_size, open=partial(opened, name, entry), contents=None
                )
                yield name, admit(store, library, [with_readers_of_siblings(member, stored)], holder)[0]
            except IngestError as error:
                if error.code in NOT_THE_FILES:
                    raise
                yield name, error
