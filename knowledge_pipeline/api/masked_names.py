"""Keeps the personal data in documents' names from every caller but the operator.

Operations work with real names. A result passes through `masked_for` on its way out, and a name that a caller gives
passes through `real_name`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from operator import is_
from typing import Any, TypeVar, cast

from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.versions.masked_names import unmasked_path
from knowledge_pipeline.quality import mask_path
from knowledge_pipeline.store.catalog import libraries, masks
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.search.filters import NAMING_TAGS

Value = TypeVar("Value")
NAME_KEYS = ("name", "document_name", "documents", "failed_refreshes", "superseded_by", "amended_by", "amends")
# These keys are left as they are. Any other text may quote a name and is masked, so a new key cannot leak.
FROM_MASKED_PAGES = {"content", "parent_text", "markdown", "table_json", "boxes", "section_title", "page_label"}
FROM_MASKED_PAGES |= {"sections", "links", "caption", "columns", "rows", "sources", "extremes", "unread"}
CHECKED_WHEN_MADE = {"url", "document_url", "inspector_url", "counts"}
SET_BY_PEOPLE = {"metadata", "readers", "searchable_readers", "library", "purpose", "rule_set"}
KEPT_KEYS = frozenset(FROM_MASKED_PAGES | CHECKED_WHEN_MADE | SET_BY_PEOPLE)
IDENTIFIER = re.compile(r"[0-9a-f-]{32,}")  # a UUID or a digest may hold any digits


def masked_for(store: Store, grant: Grant, result: Value, scope: Sequence[str]) -> Value:
    """Mask the names in records or JSON from the libraries in `scope`. A record's own `library` comes first.

    The tags that name another document are left out, since the caller may not be one of its readers.
    """
    if grant.sees_unmasked_names:
        return result
    with store.transaction() as db:
        keys = {name: key for name, key in masks.name_keys(db).items() if name in scope}
    return cast(Value, _Masker(keys, next(iter(keys), "")).masked(result))


def masked_error(store: Store, grant: Grant, error: IngestError, scope: Sequence[str]) -> IngestError:
    if error.code is ErrorCode.STORAGE_UNAVAILABLE:  # the store cannot say whether the libraries mask
        message = error.message if grant.sees_unmasked_names else mask_path(error.message)
    else:
        message = masked_for(store, grant, error.message, scope)
    return IngestError(error.code, message, error.retryable)


def name_for(db: Db, library: str, grant: Grant) -> Callable[[str], str]:
    """Return the function that gives a name as the caller sees it, for a filter to test."""
    key = None if grant.sees_unmasked_names else masks.name_keys(db).get(library)
    return partial(mask_path, key=key) if key else str


def real_name(db: Db, library: LibraryRow, grant: Grant, given: str) -> str:
    """Return the name or folder that a caller means. A guess at a masked value gives one that no document has."""
    may_guess = library.settings.pii_mask and not grant.sees_unmasked_names
    return unmasked_path(db, library, mask_path(given) if may_guess else given)


def under_real_names(store: Store, library: str, uploads: Sequence[Upload]) -> list[Upload]:
    """Make a file that is sent under a masked name the next version of that document."""
    with store.transaction() as db:
        found = libraries.get(db, library)
        return [replace(each, name=unmasked_path(db, found, each.name)) for each in uploads]


@dataclass(frozen=True, slots=True)
class _Masker:
    """Only the enclosing record's `name` gets its keyed mask. Otherwise an error could confirm a guessed name."""

    keys: Mapping[str, bytes]
    library: str
    name: str = ""

    def masked(self, value: object, is_name: bool = False) -> object:
        """Return the value itself if nothing in it changes, so that no record is built or sent through JSON again."""
        if type(value) is str:
            return self._text(value, is_name)
        if isinstance(value, list | tuple):
            items = [self.masked(each, is_name) for each in value]
            return value if all(map(is_, items, value)) else type(value)(items)
        if isinstance(value, dict):
            return value | changes if (changes := self._changes(value)) else value
        if is_dataclass(value) and not isinstance(value, type):
            changes = self._changes({each.name: getattr(value, each.name) for each in fields(value)})
            return replace(value, **changes) if changes else value
        return value

    def _changes(self, record: Mapping[str, Any]) -> dict[str, object]:
        name = record.get("document_name") or record.get("name") or self.name
        inner = _Masker(self.keys, record.get("library") or self.library, name)
        changes = {
            key: masked
            for key, value in record.items()
            if value and key not in KEPT_KEYS and (self.keys or not isinstance(value, str | int | float))
            if (masked := inner.masked(value, key in NAME_KEYS)) is not value
        }
        if isinstance(tags := record.get("metadata"), dict) and not tags.keys().isdisjoint(NAMING_TAGS):
            changes["metadata"] = {key: value for key, value in tags.items() if key not in NAMING_TAGS}
        return changes

    def _text(self, text: str, is_name: bool) -> str:
        key = self.keys.get(self.library)
        if key is None or text == self.library or IDENTIFIER.fullmatch(text):
            return text
        if is_name:
            return mask_path(text, key)
        return mask_path(text.replace(self.name, mask_path(self.name, key)) if self.name in text else text)
