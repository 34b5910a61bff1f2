"""Goes through a folder, a bucket or an archive. A sweep has a deadline, and the next one resumes its listing."""

import json
import math
import time
from collections.abc import Iterator
from datetime import timedelta

from knowledge_pipeline.errors import ErrorCode, Fault
from knowledge_pipeline.ingest.intake.origins import INBOX
from knowledge_pipeline.ingest.intake.sources import local
from knowledge_pipeline.ingest.intake.sources.changes import Changes, FileChange, Files
from knowledge_pipeline.ingest.intake.sources.listing import (
    PAGE_FILES,
    Cursor,
    FollowedLocation,
    ListedFile,
    ListingPage,
    Removal,
)
from knowledge_pipeline.ingest.intake.sources.mirror import removable
from knowledge_pipeline.ingest.versions.removal import delete_if_from
from knowledge_pipeline.parsing.archives import is_archive
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.intake.seen import ListingProgress, SeenFile

BATCH_SECONDS = 0.2  # the longest that listed files wait for more pages, before they are compared with the store


class Sweep:
    """Resumes the location's unfinished listing, or starts one, and works until `deadline` on the monotonic clock.

    `lease_token` identifies a command that will run the work itself. Such a sweep always starts a new listing.
    """

    def __init__(
        self, store: Store, followed: FollowedLocation, deadline: float = math.inf, lease_token: int | None = None
    ) -> None:
        self.followed, self.is_finished = followed, False
        self._store, self._deadline, self._lease_token = store, deadline, lease_token
        self._key, self._files = (followed.library, followed.origin), Files(store, followed, lease_token, self._is_late)
        # The names are stored only if the listing outlasts the sweep, so an unchanged location costs no writes.
        self.shown = self._files.shown
        with store.transaction() as db:
            if lease_token is not None:
                seen.end_listing(db, *self._key)
            self.listing: ListingProgress = seen.listing_of(db, *self._key)
        self._cursor: Cursor = json.loads(self.listing.cursor or "[]")

    def __iter__(self) -> Iterator[FileChange]:
        yield from self.files()
        yield from self.removals()

    def files(self) -> Iterator[FileChange]:
        """Admit the new and changed files. A command waits once for those that were written a moment ago."""
        growing = self._files.growing
        if not self.listing.is_complete:
            self.listing.is_complete = yield from self._take_files()
        if growing and self._lease_token is not None:
            time.sleep(local.QUIET_SECONDS)
            self.shown -= growing
            growing.clear()
            self._cursor = ()
            yield from self._take_files()
            for name in sorted(growing):
                reason = f"{name} is still being written; sync again when it is complete"
                yield FileChange(self.followed.library, name, Fault(ErrorCode.UNREADABLE, reason, retryable=True))
        self.listing.has_growing_files |= bool(growing) and self._lease_token is None

    def removals(self) -> Iterator[FileChange]:
        """Handle the files that are gone, and end the sweep. `listing.error` then says if a deletion was held."""
        if self.listing.is_complete:
            self.is_finished = self.listing.error is not None or (yield from self._take_removals())
        with self._store.transaction() as db:
            if self.is_finished:
                seen.end_listing(db, *self._key)
            else:
                self.listing.cursor = json.dumps(self._cursor)
                seen.suspend_listing(db, *self._key, self.listing, self.shown)

    def _take_files(self) -> Changes:
        listing, start = self.listing, tuple(self._cursor)
        for page in self._batches():
            listing.error, listing.has_files = listing.error or page.error, listing.has_files or bool(page.files)
            names = [self._files.name_of(file.path) for file in page.files]
            with self._store.transaction() as db:
                admitted = seen.admitted_signatures(db, *self._key, names)
                changed = {
                    name
                    for name, file in zip(names, page.files, strict=True)
                    if admitted.get(name, "") != file.signature
                }
                known = seen.named(db, *self._key, changed) if changed else {}
                zipped = list(filter(is_archive, changed))
                refused = seen.refused_members(db, *self._key, zipped) if zipped else []
            for name, file in zip(names, page.files, strict=True):
                is_due = name in changed and name not in self.shown  # of two spellings of a name, the first wins
                self.shown.add(name)
                if is_due and not (yield from self._files.take(file, known.get(name) or SeenFile(name, ""), refused)):
                    return False
                self._cursor = file.cursor
                if is_due and self._is_late():
                    return False
            self._cursor = page.cursor
            if self._is_late() and tuple(page.cursor) != start:  # every sweep makes some progress
                return False
        return True

    def _batches(self) -> Iterator[ListingPage]:
        """Join short pages, so that a tree of small folders does not cost a query for each."""
        files: list[ListedFile] = []
        page, due = None, time.monotonic() + BATCH_SECONDS
        for page in self.followed.location.pages(self._cursor):
            files += page.files
            if page.error or len(files) >= PAGE_FILES or time.monotonic() > min(due, self._deadline):
                yield ListingPage(files, page.cursor, page.error)
                files, due = [], time.monotonic() + BATCH_SECONDS
        if page and files:
            yield ListingPage(files, page.cursor)

    def _take_removals(self) -> Changes:
        library, is_mirrored = self.followed.library, self.followed.removal is Removal.MIRRORED
        is_inbox = self.followed.origin == INBOX
        # A file that was renamed a moment ago looks like one that is being written, and is admitted later.
        settled = self.listing.started_at - timedelta(seconds=2 * local.QUIET_SECONDS)
        with self._store.transaction() as db:
            seen.mark_missing(db, *self._key, self.listing.started_at, self.shown)
            gone = seen.missing(db, *self._key, settled if self.listing.has_growing_files else None)
            gone, hold = removable(db, self.followed, gone, self.listing.has_files)
        for file in gone:
            may_go = is_mirrored or is_inbox or file.moved_to
            if may_go and (deleted := delete_if_from(self._store, library, file, is_mirrored, is_inbox)):
                yield FileChange(library, file.name, deleted)
            with self._store.transaction() as db:
                seen.forget(db, *self._key, file.name)
            if self._is_late():
                return False
        self.listing.error = hold
        return True

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline
