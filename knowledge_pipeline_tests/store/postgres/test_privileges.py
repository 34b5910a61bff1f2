"""Who can read `current_chunks`, on a server whose default privileges hand every new object to other roles."""

import uuid

import psycopg
import pytest

from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.postgres import privileges
from knowledge_pipeline_tests.installation import kp
from knowledge_pipeline_tests.store.test_backup import load_format, shell

FIRST_FORMAT = "0001"


@pytest.fixture
def db(store):
    with psycopg.connect(store.url, autocommit=True) as db:
        yield db


@pytest.fixture
def roles(db):
    """`anon` gets everything by default, as at Supabase. `analyst` gets nothing."""
    anon, analyst = (f"{name} {uuid.uuid4().hex[:8]}" for name in ("Anon%", "analyst"))
    db.execute(f'CREATE ROLE "{anon}"; CREATE ROLE "{analyst}"')
    db.execute(f'ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO "{anon}"')
    return anon, analyst


def can_read(db, role, relation="current_chunks"):
    try:
        with db.transaction():
            db.execute(f'SET LOCAL ROLE "{role}"')
            db.execute(f"SELECT content FROM {relation}")
    except psycopg.errors.InsufficientPrivilege:
        return False
    return True


def open_again(store):
    """Open the store as a new process would."""
    Store(store.settings).create()


def doctors_readers():
    (part,) = (line for line in kp("doctor", "--json").lines if line["name"] == "SQL readers")
    return part["detail"]


def test_a_new_store_is_read_only_by_the_roles_that_the_operator_names(store, db, roles):
    anon, analyst = roles
    db.execute("DROP SCHEMA kp CASCADE")
    db.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")
    db.execute("ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO PUBLIC")
    open_again(store)
    assert [can_read(db, role, name) for role in roles for name in ("current_chunks", "kp.chunks")] == [False] * 4

    db.execute(f'GRANT SELECT ON current_chunks TO "{anon}"')
    open_again(store)
    assert (can_read(db, anon), can_read(db, analyst)) == (True, False)


@pytest.mark.slow
def test_an_upgrade_revokes_default_grants_and_keeps_named_ones(store, db, roles, tmp_path):
    anon, analyst = roles
    load_format(FIRST_FORMAT, tmp_path)
    db.execute(f'GRANT SELECT ON current_chunks TO "{analyst}"')
    assert can_read(db, anon)

    said = kp("library", "list").stderr
    assert f'GRANT SELECT ON current_chunks TO "{anon}"' in said
    assert (can_read(db, anon), can_read(db, analyst)) == (False, True)
    listed = doctors_readers()
    assert (anon in listed, analyst in listed) == (False, True)


def test_a_migration_that_makes_the_view_again_keeps_its_readers(db, roles):
    anon, analyst = roles
    db.execute(f'GRANT SELECT ON current_chunks TO "{analyst}"')
    (definition,) = db.execute("SELECT pg_get_viewdef('current_chunks')").fetchone()
    with db.transaction(), privileges.keeping_grants(db):
        db.execute(f"DROP VIEW current_chunks; CREATE VIEW public.current_chunks AS {definition}")
    assert (can_read(db, anon), can_read(db, analyst)) == (False, True)


@pytest.mark.slow
def test_a_restored_view_is_closed_by_the_first_command(store, db, roles, tmp_path):
    anon, analyst = roles
    db.execute(f'GRANT SELECT ON current_chunks TO "{analyst}"')
    shell('pg_dump -Fc -f all.dump "$KP_DATABASE_URL"', tmp_path)
    db.execute("DROP SCHEMA kp CASCADE; DROP EXTENSION vector")
    shell('pg_restore --single-transaction --no-owner --dbname "$KP_DATABASE_URL" all.dump', tmp_path)
    assert can_read(db, anon)
    open_again(store)
    assert (can_read(db, anon), can_read(db, analyst)) == (False, True)


def test_readers_include_members_of_a_role_and_readers_of_the_tables(db, roles):
    anon, analyst = roles
    assert {anon, analyst, "PUBLIC"}.isdisjoint(privileges.readers(db))
    db.execute(f'GRANT pg_read_all_data TO "{anon}"; GRANT SELECT (content) ON current_chunks TO "{analyst}"')
    assert {anon, analyst} <= set(privileges.readers(db))
    db.execute(f'REVOKE pg_read_all_data FROM "{anon}"; GRANT SELECT ON current_chunks TO PUBLIC')
    assert "PUBLIC" in privileges.readers(db)
