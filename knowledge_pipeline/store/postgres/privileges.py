"""Limits `current_chunks` to the roles that the operator has granted it to by name.

Default privileges hand every new view to other roles: Supabase gives them to `anon`. Those grants are revoked once for
each creation of the view, whether a migration or `pg_restore` made it. The view's comment records that this was done.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, LiteralString

import psycopg
from psycopg import sql
from psycopg.rows import tuple_row

Connection = psycopg.Connection[Any]
# `regrole` quotes a name as SQL needs it.
GRANTEE = "CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END"
THE_VIEW = "c.relname = 'current_chunks' AND c.relnamespace IN (to_regnamespace('public'), to_regnamespace('kp'))"
# The view's oid is part of its comment, because a dump carries the comment to the view that a restore makes.
COMMENT = "'The chunks that search sees. Default privileges were revoked from view ' || c.oid"

log = logging.getLogger(__name__)


def needs_restricting(db: Connection) -> bool:
    return _new_comment(db) is not None


def revoke_default_grants(db: Connection) -> list[str]:
    """Revoke what default privileges gave on a new view and on the schema `kp`. Return the roles that lost the view."""
    comment = _new_comment(db)
    if comment is None:
        return []
    by_default = f"""
        SELECT DISTINCT {GRANTEE} FROM pg_class c, pg_default_acl d, aclexplode(d.defaclacl) acl
        WHERE {THE_VIEW} AND d.defaclrole = c.relowner AND d.defaclnamespace IN (0, c.relnamespace)
          AND d.defaclobjtype = %s AND acl.grantee <> c.relowner
    """
    before, view = _grants(db), _view(db)
    for kind, target in (("r", view), ("n", "SCHEMA kp")):
        for role in _column(db, by_default, kind):
            db.execute(f"REVOKE ALL ON {target} FROM {role} CASCADE".encode())
    db.execute(sql.SQL("COMMENT ON VIEW {} IS {}").format(sql.SQL(view), comment))
    return sorted(before - _grants(db))


@contextmanager
def keeping_grants(db: Connection) -> Iterator[None]:
    """Preserve the operator's explicit grants while the block recreates the view in the caller's transaction."""
    for role in revoke_default_grants(db):
        log.warning(
            "The role %s could read current_chunks through default privileges, and no longer can. "
            "To allow it, run: GRANT SELECT ON current_chunks TO %s",
            role,
            role,
        )
    named = _grants(db)
    yield
    revoke_default_grants(db)
    for role in named - _grants(db):
        db.execute(f"GRANT SELECT ON {_view(db)} TO {role}".encode())


def readers(db: Connection) -> list[str]:
    """List every role that can read the stored text, through the view or the tables, by any grant or membership."""
    query = f"""
        SELECT CASE name WHEN 'public' THEN 'PUBLIC' ELSE name END
        FROM (SELECT rolname FROM pg_roles WHERE rolname !~ '^pg_' UNION SELECT 'public') AS roles (name)
        WHERE has_any_column_privilege(name, (SELECT min(c.oid) FROM pg_class c WHERE {THE_VIEW}), 'SELECT')
           OR has_schema_privilege(name, 'kp', 'USAGE') AND has_any_column_privilege(name, 'kp.chunks', 'SELECT')
    """
    return sorted(_column(db, query))


def _view(db: Connection) -> str:
    return _column(db, f"SELECT c.relnamespace::regnamespace || '.current_chunks' FROM pg_class c WHERE {THE_VIEW}")[0]


def _new_comment(db: Connection) -> str | None:
    """Return the comment that the view should have, if it lacks it and this role owns the view."""
    query = f"""
        SELECT {COMMENT} FROM pg_class c
        WHERE {THE_VIEW} AND pg_has_role(c.relowner, 'USAGE')
          AND obj_description(c.oid, 'pg_class') IS DISTINCT FROM {COMMENT}
    """
    return next(iter(_column(db, query)), None)


def _grants(db: Connection) -> set[str]:
    query = f"""
        SELECT {GRANTEE} FROM pg_class c, aclexplode(c.relacl) acl
        WHERE {THE_VIEW} AND acl.privilege_type = 'SELECT' AND acl.grantee <> c.relowner
    """
    return set(_column(db, query))


def _column(db: Connection, query: LiteralString, *parameters: object) -> list[str]:
    return [row[0] for row in db.cursor(row_factory=tuple_row).execute(query, parameters or None)]
