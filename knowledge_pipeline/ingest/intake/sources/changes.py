"""Admits new and changed files, and records the outcome for each. An archive is treated as a folder."""

import hashlib
import io
import unicodedata
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.intake.admission import Admission, admit
from knowledge_pipeline.ingest.intake.archives import Members
from knowledge_pipeline.ingest.intake.names import prefixed, printable
from knowledge_pipeline.ingest.intake.origins import keeps_name
from knowledge_pipeline.ingest.intake.sources.listing import FollowedLocation, ListedFile
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import check_data_file, check_size, check_source, read_validated
from knowledge_pipeline.ingest.labels.inheritance import label_container
from knowledge_pipeline.ingest.labels.originals import follow_renamed_archive, stays_deleted
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.parsing.archives import is_archive
from knowledge_pipeline.settings import MB
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, newest_live
from knowledge_pipeline.store.catalog.labels import Labels
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.intake.seen import SeenFile

# Any other refusal may end with no change to the file, as when access is granted or a limit is raised.
PERMANENT_REFUSALS = (ErrorCode.EMPTY, ErrorCode.TYPE_MISMATCH, ErrorCode.CORRUPT, ErrorCode.PASSWORD)
# These are faults of the store or the request. They would hit every file, so they end the sweep.
FATAL_ERRORS = (ErrorCode.STORAGE_UNAVAILABLE, ErrorCode.INVALID, ErrorCode.NOT_FOUND)


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file was admitted or refused, or its document deleted. Each state of a file is reported once.

    The outcome is None for a file that stays out, because a person deleted it.
    """

    library: str
    name: str
    outcome: Admission | Fault | DocumentRow | None


Changes = Generator[FileChange, None, bool]  # returns whether the work was finished before the deadline


class Files:
    """The files of one sweep. `shown` has the names listed so far, and `growing` those still being written."""

    def __init__(
        self, store: Store, followed: FollowedLocation, lease_token: int | None, is_late: Callable[[], bool]
    ) -> None:
        self._store, self._followed, self._lease_token, self._is_late = store, followed, lease_token, is_late
        self.origin, self._key = followed.origin, (followed.library, followed.origin)
        self._most_bytes = store.settings.max_file_mb * MB + 1
        self._members_now = cache(self._list_members)
        self._takes_data_files = cache(self._read_takes_data_files)
        self.shown: set[str] = set()
        self.growing: set[str] = set()

    def name_of(self, path: str) -> str:
        """Return the document's name, cut one character past the limit. It then fits an index and is still refused."""
        return printable(prefixed(self._followed.prefix, path))[: self._store.settings.max_name_length + 1]

    def has(self, file: SeenFile) -> bool:
        """Tell whether the location still has a file under this name. The listing may not have come to it yet."""
        name, head = file.archive or file.name, prefixed(self._followed.prefix, "")
        if name in self.shown:
            return not file.has_left
        spellings = {unicodedata.normalize(form, name.removeprefix(head)) for form in ("NFC", "NFD")}
        path = next(filter(self._followed.location.has, spellings), None) if name.startswith(head) else None
        members = self._members_now(path) if path and file.archive else None
        return path is not None and (members is None or file.name.removeprefix(f"{name}/") in members)

    def take(self, file: ListedFile, before: SeenFile, refused_members: Sequence[SeenFile]) -> Changes:
        location, rules, is_folder = self._followed.location, self._followed.rules, is_archive(before.name)
        again = [each for each in refused_members if each.archive == before.name and _is_worth_retrying(each)]
        is_due = before.signature != file.signature or _is_worth_retrying(before) or again
        if not is_due or (rules.excludes(file.path) if is_folder else not rules.selects(file.path)):
            return True
        if file.signature is None:
            self.growing.add(before.name)
            return True
        name = prefixed(self._followed.prefix, file.path)
        upload = replace(self._followed.request, name=name, size=file.size, source=location.uri(file))
        upload = replace(upload, open=lambda: location.open(file, self._most_bytes))
        if is_folder:
            return (yield from self._take_members(file, before, upload, again))
        yield from self._take_document(file, before, upload)
        return True

    def _list_members(self, path: str) -> set[str] | None:
        archive = Upload(path, open=lambda: self._followed.location.open(ListedFile(path, 0, None), self._most_bytes))
        with suppress(IngestError), Members(archive, self._store.settings) as members:
            return {member.path for member in members.listed()}
        return None

    def _take_members(self, file: ListedFile, before: SeenFile, archive: Upload, again: Sequence[SeenFile]) -> Changes:
        """Admit all members of a changed archive. If it is unchanged, retry only the refused members in `again`."""
        is_changed, settings = before.signature != file.signature or before.error is not None, self._store.settings
        listed: list[ListedFile] = []
        part_of = cache(partial(self._labels_of_new_members, archive, listed))
        with Members(archive, settings, self._followed.real_paths) as members:
            try:
                if is_changed:
                    check_source(archive, settings)
                    if not self._followed.location.is_trusted:  # it is read whole
                        check_size(archive.name, file.size, settings)
                    listed += members.listed()
                    part_of()  # refuses a caller who may not read it
                else:
                    listed += map(members.as_listed, again)
            except IngestError as error:
                yield from self._record(file, before, archive, error)
                return True
            names = [self.name_of(f"{file.path}/{member.path}") for member in listed]
            with self._store.transaction() as db:
                if is_changed:
                    seen.mark_left(db, *self._key, before.name, names)
                known = seen.named(db, *self._key, names)
            for name, member in zip(names, listed, strict=True):
                was = replace(known.get(name) or SeenFile(name, ""), archive=before.name)
                inner, is_new = member._replace(path=f"{file.path}/{member.path}"), was.signature != member.signature
                if name in self.shown:
                    reason = f"{name} is in its archive twice; the first was taken"
                    yield FileChange(self._followed.library, name, Fault(ErrorCode.DUPLICATE_NAME, reason))
                elif (is_new or _is_worth_retrying(was)) and self._followed.rules.selects(inner.path):
                    offered = replace(archive, name=prefixed(archive.name, member.path), size=member.size)
                    offered = replace(offered, open=partial(members.open, member), contents=None)
                    yield from self._take_document(inner, was, offered, part_of)
                    if is_new and self._is_late():
                        return False
                self.shown.add(name)
        yield from self._record(file, before, archive, None)
        return True

    def _take_document(
        self, file: ListedFile, before: SeenFile, upload: Upload, part_of: Callable[[], Labels] | None = None
    ) -> Iterator[FileChange]:
        if self._is_still_taken(file, before):
            return
        library, content = self._followed.library, cache(partial(upload.read, self._most_bytes))
        upload = replace(upload, open=lambda: io.BytesIO(content()), sweep=self)  # it is read more than once
        upload, changes = replace(upload, is_named=self._followed.rules.names(file.path)), []
        try:
            check_data_file(upload, self._takes_data_files)  # before it is downloaded
            sha = hashlib.sha256(read_validated(upload, self._store.settings)).hexdigest()
            if sha != before.sha:  # a file that was only touched must not undo a delete or a restore
                target = ensure_library(self._store, library)
                upload = replace(upload, part_of=part_of() if part_of else None)
                with self._store.transaction() as db:
                    is_withheld = stays_deleted(db, target, upload, sha, self._followed.location.is_trusted)
                outcome = None if is_withheld else admit(self._store, library, [upload], self._lease_token)[0]
                changes.append(FileChange(library, before.name, outcome))
        except IngestError as error:
            yield from self._record(file, before, upload, error)
        else:
            yield from [*self._record(file, before, upload, sha), *changes]

    def _record(
        self, file: ListedFile, before: SeenFile, upload: Upload, end: IngestError | str | None
    ) -> Iterator[FileChange]:
        """Store the file with its error or its hash, and report a new refusal. An archive is stored with no hash."""
        if isinstance(end, IngestError) and isinstance(end.__cause__, FileNotFoundError):
            return
        if isinstance(end, IngestError) and end.code in FATAL_ERRORS:
            raise end
        sha, error = (before.sha, end.fault) if isinstance(end, IngestError) else (end, None)
        readers = upload.own.over(self._followed.rules.labels(file.path)).readers
        after = SeenFile(before.name, file.signature or "", upload.source, sha, error, readers, before.archive)
        if after != before:
            ensure_library(self._store, self._followed.library)
            with self._store.transaction() as db:
                seen.record(db, *self._key, after)
        if error not in (None, before.error):
            yield FileChange(self._followed.library, before.name, error)

    def _read_takes_data_files(self) -> bool:
        with self._store.transaction() as db:
            library = libraries.find(db, self._followed.library)
        return library is not None and library.settings.include_data_files

    def _is_still_taken(self, file: ListedFile, before: SeenFile) -> bool:
        """Tell whether another file still has this name. Checking that first can save a download."""
        was_taken = before.error and before.error.code == ErrorCode.NAME_TAKEN and before.signature == file.signature
        if not was_taken or self._followed.request.replaces:
            return False
        with self._store.transaction() as db:
            library = libraries.find(db, self._followed.library)
            existing = newest_live(documents.versions(db, library.id, before.name)) if library else None
            return existing is not None and keeps_name(db, existing, before.uri)

    def _labels_of_new_members(self, archive: Upload, listed: Sequence[ListedFile]) -> Labels:
        library_id = ensure_library(self._store, self._followed.library).id
        with self._store.transaction() as db:
            follow_renamed_archive(db, library_id, archive.name, [member.path for member in listed], self)
            return label_container(db, library_id, archive.name, archive.own, archive.groups)


def _is_worth_retrying(file: SeenFile) -> bool:
    """Tell whether a file was refused for a reason that may have ended."""
    return file.error is not None and file.error.code not in PERMANENT_REFUSALS
