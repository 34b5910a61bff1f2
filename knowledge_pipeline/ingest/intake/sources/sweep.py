"""Admits the changes in a followed folder or bucket. A sweep has a deadline, and the next one resumes its listing."""

import hashlib
import io
import math
import time
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache

from knowledge_pipeline.errors import ErrorCode, Fault, IngestError
from knowledge_pipeline.ingest.intake.admission import Admission, admit
from knowledge_pipeline.ingest.intake.archives import NOT_THE_FILES, admit_archive
from knowledge_pipeline.ingest.intake.names import prefixed, printable
from knowledge_pipeline.ingest.intake.origins import keeps_name
from knowledge_pipeline.ingest.intake.sources import local
from knowledge_pipeline.ingest.intake.sources.listing import Listed, Place
from knowledge_pipeline.ingest.intake.sources.mirror import delete_if_from, held_deletions, suddenly_empty
from knowledge_pipeline.ingest.intake.sources.rules import Rules
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import check_size, read_validated
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.parsing.archives import is_archive
from knowledge_pipeline.settings import MB
from knowledge_pipeline.store import documents, libraries, seen
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow, newest_live
from knowledge_pipeline.store.seen import Listing, SeenFile
from knowledge_pipeline.store.sources import SourceOptions

REMOVALS_AT_ONCE = 1_000
# Any other refusal may end with no change to the file, as when access is granted or a limit is raised.
LASTING_REFUSALS = (ErrorCode.EMPTY, ErrorCode.TYPE_MISMATCH, ErrorCode.CORRUPT)


class Removal(Enum):
    """What it means when a file is gone."""

    ROUTINE = auto()  # as in the inbox, which people empty
    IGNORED = auto()
    MIRRORED = auto()


@dataclass(frozen=True, slots=True)
class Followed:
    library: str
    origin: str
    place: Place
    removal: Removal
    prefix: str = ""
    rules: Rules = field(default_factory=lambda: Rules(SourceOptions()))
    metadata: Mapping[str, str] | None = None
    confirmation: str = "add --confirm-deletions"  # how a user confirms deletions that were held


@dataclass(frozen=True, slots=True)
class Consent:
    """What the user allows one sweep: to `replace` the documents of other files, and `deletions` that would be held."""

    replace: bool = False
    deletions: bool = False


NO_CONSENT = Consent()


@dataclass(frozen=True, slots=True)
class Change:
    """A file was admitted or refused, or its document deleted. Each state of a file is reported once."""

    library: str
    name: str
    outcome: Admission | Fault | DocumentRow


class Sweep:
    """Resumes the place's unfinished listing, or starts one, and works until `deadline` on the monotonic clock.

    `holder` is the lease of a command that will run the work itself. Such a sweep always starts a new listing.
    """

    def __init__(
        self,
        store: Store,
        followed: Followed,
        deadline: float = math.inf,
        holder: int | None = None,
        consent: Consent = NO_CONSENT,
    ) -> None:
        self._consent = consent
        self._store = store
        self.followed = followed
        self._key = (followed.library, followed.origin)
        self._deadline = deadline
        self._holder = holder
        # Written down only if the listing outlasts the sweep, so that a place at rest costs no writes.
        self.shown: set[str] = set()
        self._growing: set[str] = set()
        self.is_finished = False
        with store.transaction() as db:
            if holder is not None:
                seen.end_listing(db, *self._key)
            self.listing: Listing = seen.listing_of(db, *self._key)

    def __iter__(self) -> Iterator[Change]:
        yield from self.files()
        yield from self.removals()

    def files(self) -> Iterator[Change]:
        """Admit the new and changed files. A command waits once for those that were written a moment ago."""
        if not self.listing.is_complete:
            self.listing.is_complete = yield from self._take_files()
        if self._growing and self._holder is not None:
            time.sleep(local.QUIET_SECONDS)
            self.shown -= self._growing
            self._growing, self.listing.cursor = set(), None
            yield from self._take_files()
            for name in sorted(self._growing):
                reason = f"{name} is still being written; sync again when it is complete"
                yield Change(self.followed.library, name, Fault(ErrorCode.UNREADABLE, reason, retryable=True))

    def removals(self) -> Iterator[Change]:
        """Deal with the files that are gone, and end the sweep. `listing.error` then says if none was deleted."""
        if self.listing.is_complete:
            self.is_finished = yield from self._take_removals()
        with self._store.transaction() as db:
            if self.is_finished:
                seen.end_listing(db, *self._key)
            else:
                seen.suspend_listing(db, *self._key, self.listing, self.shown)

    def _take_files(self) -> Generator[Change, None, bool]:
        listing, start = self.listing, self.listing.cursor
        for page in self.followed.place.pages(start):
            listing.error = listing.error or page.error
            names = [self._name_of(file) for file in page.files]
            with self._store.transaction() as db:
                known = seen.named(db, *self._key, names)
            for name, file in zip(names, page.files, strict=True):
                is_new_name = name not in self.shown  # two spellings of one name would replace each other for ever
                self.shown.add(name)
                listing.cursor, listing.has_files = file.cursor, True
                if is_new_name and _needs_a_look(file, known.get(name)) and self.followed.rules.selects(file.path):
                    yield from self._take(file, known.get(name) or SeenFile(name, ""))
                if self._is_late():
                    return False
            listing.cursor = page.cursor
            if self._is_late() and page.cursor != start:  # every sweep gets somewhere
                return False
        return True

    def _take(self, file: Listed, before: SeenFile) -> Iterator[Change]:
        if file.signature is None:
            self._growing.add(before.name)
        if file.signature is None or self._is_still_taken(file, before):
            return
        followed, limits = self.followed, self._store.settings
        content = cache(lambda: followed.place.read(file, limits.max_file_mb * MB + 1))
        name, uri = prefixed(followed.prefix, file.path), followed.place.uri(file)
        readers, tags = followed.rules.readers(file.path), followed.rules.tags(file.path)
        upload = Upload(name, file.size, lambda: io.BytesIO(content()), uri, followed.metadata)
        upload = replace(upload, replaces=self._consent.replace, readers=readers, added_tags=tags)
        after = replace(before, signature=file.signature, uri=uri, error=None, readers=readers)
        outcome: Admission | Fault | None = None
        try:
            # A mirror would have to follow the files inside an archive, and it sees only the archive.
            is_folder = is_archive(name) and followed.removal is not Removal.MIRRORED
            if is_folder:
                check_size(name, file.size, limits)
            sha = hashlib.sha256(upload.read(file.size) if is_folder else read_validated(upload, limits)).hexdigest()
            if sha != before.sha:  # a file that was only touched must not undo a delete or a restore
                ensure_library(self._store, followed.library)
                if is_folder:
                    yield from self._take_archive(upload)
                else:
                    outcome = admit(self._store, followed.library, [upload], self._holder)[0]
            after = replace(after, sha=sha)
        except IngestError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return
            if error.code in NOT_THE_FILES:
                raise
            after = replace(after, error=error.fault)
            if after.error != before.error:
                ensure_library(self._store, followed.library)
                outcome = after.error
        if after != before:
            with self._store.transaction() as db:
                seen.record(db, *self._key, after)
        if outcome:
            yield Change(followed.library, after.name, outcome)

    def _take_archive(self, upload: Upload) -> Iterator[Change]:
        for name, outcome in admit_archive(self._store, self.followed.library, upload, self._holder):
            yield Change(
                self.followed.library, printable(name), outcome.fault if isinstance(outcome, IngestError) else outcome
            )

    def _take_removals(self) -> Generator[Change, None, bool]:
        self.listing.error = self.listing.error or self._reason_to_hold()
        while not self.listing.error:
            with self._store.transaction() as db:
                gone = seen.missing(db, *self._key, REMOVALS_AT_ONCE)
            if not gone:
                break
            for file in gone:
                if self.followed.removal is Removal.MIRRORED and (
                    deleted := delete_if_from(self._store, self.followed.library, file.name, file.uri)
                ):
                    yield Change(self.followed.library, file.name, deleted)
                with self._store.transaction() as db:
                    seen.forget(db, *self._key, file.name)
                if self._is_late():
                    return False
        return True

    def _reason_to_hold(self) -> Fault | None:
        place, removal, confirmation = self.followed.place, self.followed.removal, self.followed.confirmation
        with self._store.transaction() as db:
            seen.mark_missing(db, *self._key, self.listing.started_at, self.shown)
            if self._consent.deletions or removal is Removal.ROUTINE or not seen.missing(db, *self._key, 1):
                return None
            held = held_deletions(db, *self._key, place, confirmation) if removal is Removal.MIRRORED else None
        return held or (None if self.listing.has_files else suddenly_empty(place, confirmation))

    def _is_still_taken(self, file: Listed, before: SeenFile) -> bool:
        """Tell without reading the file, which may be a download, whether it would be refused for its name again."""
        was_taken = before.error and before.error.code == ErrorCode.NAME_TAKEN and before.signature == file.signature
        if not was_taken or self._consent.replace:
            return False
        with self._store.transaction() as db:
            library = libraries.find(db, self.followed.library)
            holder = newest_live(documents.versions(db, library.id, before.name)) if library else None
            return holder is not None and keeps_name(db, holder, before.uri)

    def _name_of(self, file: Listed) -> str:
        """Return the file's name, cut to fit an index. A name that was too long is still too long, and is refused."""
        return printable(prefixed(self.followed.prefix, file.path))[: self._store.settings.max_name_length + 1]

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline


def _needs_a_look(file: Listed, before: SeenFile | None) -> bool:
    if before is None or before.signature != file.signature:
        return True
    return before.error is not None and before.error.code not in LASTING_REFUSALS
