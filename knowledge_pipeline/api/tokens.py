"""Who may read and write which library, and as which groups."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.intake.names import printable
from knowledge_pipeline.ingest.labels.requests import group_names
from knowledge_pipeline.store.catalog import libraries, tokens
from knowledge_pipeline.store.catalog.readers import Groups
from knowledge_pipeline.store.catalog.tokens import Token
from knowledge_pipeline.store.catalog.workspaces import Workspace
from knowledge_pipeline.store.database import Store

SECRET_PREFIX = "kp_"  # so that a leaked one can be recognised, and none starts like an option
SECRET_BYTES = 32  # too many to guess, so a plain hash is enough


@dataclass(frozen=True, slots=True)
class Grant:
    """The permissions that a request's tokens give. The owner may do anything.

    `groups` are those of the end user for whom the owner or an application acts. `is_agent` marks a language model,
    which has the permissions of whoever started it, but is shown no personal data.
    """

    tokens: tuple[Token, ...] = ()
    is_owner: bool = False
    groups: Groups = None
    is_agent: bool = False

    @property
    def sees_unmasked_names(self) -> bool:
        return self.is_owner and self.groups is None and not self.is_agent

    @property
    def may_act_for_others(self) -> bool:
        return all(token.is_application for token in self.tokens)

    def acting_for(self, groups: Sequence[str] | None) -> Self:
        return self if groups is None else replace(self, groups=group_names(groups))

    def groups_in(self, library: str) -> Groups:
        if self.is_owner or self.groups is not None:
            return self.groups
        return tuple(group for token in self.tokens if token.library == library for group in token.groups)

    def narrowed(self, workspace: Workspace) -> Workspace:
        """Return the workspace with only the libraries that the caller may read."""
        return replace(workspace, bindings=tuple(each for each in workspace.bindings if self.may_read(each.library)))

    @property
    def writers(self) -> list[Token]:
        return [token for token in self.tokens if token.can_write]

    def may_read(self, library: str) -> bool:
        return self.is_owner or any(token.library == library for token in self.tokens)

    def may_write(self, library: str) -> bool:
        return self.is_owner or any(token.library == library for token in self.writers)


OPERATOR = Grant(is_owner=True)  # whoever can open the store: the command line, Dagster and the Python API


def new_secret() -> str:
    return SECRET_PREFIX + secrets.token_urlsafe(SECRET_BYTES)


def grant_of(store: Store, offered: Sequence[str], owner_secret: str) -> Grant:
    digests = list(map(_digest, offered))
    if any(secrets.compare_digest(digest, _digest(owner_secret)) for digest in digests):
        return OPERATOR
    with store.transaction() as db:
        return Grant(tuple(tokens.by_digests(db, digests)))


def check_access(store: Store, grant: Grant, library: str, write: bool) -> None:
    """Raise the same error for a missing library and a forbidden one, so that names do not leak."""
    if grant.may_write(library) if write else grant.may_read(library):
        with store.transaction() as db:
            if libraries.find(db, library):
                return
    raise NotFoundError("there is no such library, or the request has no bearer token that allows this in it")


def create_token(
    store: Store,
    library: str,
    can_write: bool,
    label: str | None = None,
    groups: Sequence[str] = (),
    is_application: bool = False,
) -> tuple[str, Token]:
    """Return the new secret and the token's record. Only the secret's hash is stored."""
    secret, label, groups = new_secret(), label and printable(label), group_names(groups)
    with store.transaction() as db:
        library_id = libraries.get(db, library, lock="share").id
        return secret, tokens.add(db, library_id, _digest(secret), can_write, label, groups, is_application)


def list_tokens(store: Store, library: str | None = None) -> list[Token]:
    with store.transaction() as db:
        return tokens.listed(db, None if library is None else libraries.get(db, library).id)


def revoke_token(store: Store, id_or_secret: str) -> Token:
    with store.transaction() as db:
        by_id = [token for token in tokens.listed(db) if str(token.id) == id_or_secret]
        for token in by_id or tokens.by_digests(db, [_digest(id_or_secret)]):
            tokens.remove(db, token.id)
            return token
    raise NotFoundError("there is no such token; `kp token list` lists their ids")


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
