"""Other people's Postgres: behind a pooler, with pgvector in another schema or too old, and with `public` closed."""

import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from knowledge_pipeline.api.admin.doctor import diagnose
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.postgres.schema import REVISIONS
from knowledge_pipeline.store.queue.leases import lease
from knowledge_pipeline_tests.installation import eventually, free_port, kp_here, put, rows, with_settings
from knowledge_pipeline_tests.shared_servers import running

TEXT = "Kayaks are stored in the loft."


def found_in(store):
    return [hit.content for hit in Library(store, "default").search("kayaks")]


@pytest.fixture
def pooled(request, store, quick_library, tmp_path, monkeypatch):
    """The store, with one document, as a process sees it through PgBouncer in the mode that is asked for."""
    put(store, {"a.md": TEXT})
    server, port, log = conninfo_to_dict(store.url), free_port(), tmp_path / "pgbouncer.log"
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={server['host']} user=kp\n[pgbouncer]\npool_mode = {request.param}\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
    )
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("pgbouncer is missing")
    as_user = store.cluster.unprivileged  # it refuses to run as root
    with running([*as_user, program, "pgbouncer.ini"], log):
        eventually(lambda: "process up" in log.read_text(), "PgBouncer")
        url = f"postgresql://kp@127.0.0.1:{port}/{server['dbname']}"
        through = with_settings(monkeypatch, KP_DATABASE_URL=url)
        yield through
        through.close()


@pytest.mark.slow
@pytest.mark.parametrize("pooled", ["transaction"], indirect=True)
def test_through_a_transaction_pooler_search_works_and_work_is_refused_at_once(pooled, tmp_path):
    with pooled.transaction():  # so that the searches change sessions, and run often enough to be prepared
        assert [found_in(pooled) for _ in range(7)] == [[TEXT]] * 7
    assert [found_in(pooled) for _ in range(7)] == [[TEXT]] * 7
    (tmp_path / "b.md").write_text("Canoes too.")
    refused = kp_here("ingest", tmp_path / "b.md")
    assert (refused.status, "a pooler in session mode" in refused.stderr) == (1, True)
    assert rows(pooled, "SELECT FROM kp.live_leases UNION ALL SELECT FROM kp.documents WHERE name = 'b.md'") == []
    assert any("transaction mode" in part.detail and not part.present for part in diagnose(pooled))


@pytest.mark.parametrize("pooled", ["session"], indirect=True)
def test_through_a_session_pooler_a_lease_ends_with_its_holder(pooled):
    with lease(pooled, "a run") as token:
        assert {"token": token} in rows(pooled, "SELECT token FROM kp.live_leases")
    eventually(lambda: not rows(pooled, "SELECT FROM kp.live_leases"), "the end of the lease")
    put(pooled, {"a.md": "Kayaks are sold."})
    assert found_in(pooled) == ["Kayaks are sold."]


def test_pgvector_may_live_in_another_schema_and_public_may_be_closed(store, embedding_server, monkeypatch):
    role = f"app_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(store.url, autocommit=True) as db:
        db.execute("DROP SCHEMA kp CASCADE; CREATE SCHEMA extensions; ALTER EXTENSION vector SET SCHEMA extensions")
        db.execute(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA kp AUTHORIZATION {role}")
        db.execute(f"GRANT USAGE ON SCHEMA extensions TO {role}; REVOKE ALL ON SCHEMA public FROM PUBLIC")
    managed = with_settings(monkeypatch, KP_DATABASE_URL=make_conninfo(store.url, user=role))
    Library(managed, "default").configure(embedding_profile=embedding_server.profile(), visual=False)
    put(managed, {"a.md": TEXT})
    assert found_in(Store(managed.settings)) == [TEXT]
    assert rows(store, "SELECT content FROM kp.current_chunks") == [{"content": TEXT}]
    managed.close()


def without_a_store(store, on_each_view, *limits):
    with psycopg.connect(store.url, autocommit=True) as db:
        db.execute("DROP SCHEMA kp CASCADE; CREATE SEQUENCE views")
        db.execute(f"CREATE FUNCTION hook() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN {on_each_view}; END $$")
        db.execute("CREATE EVENT TRIGGER hook ON ddl_command_end WHEN TAG IN ('CREATE VIEW') EXECUTE FUNCTION hook()")
        for name in limits:
            db.execute(f"ALTER DATABASE {db.info.dbname} SET {name} = '2s'")


def test_a_hosts_time_limits_stop_neither_a_migration_nor_the_wait_for_one(store):
    slow = "IF nextval('views') = 1 THEN PERFORM pg_sleep(2.5); END IF"
    without_a_store(store, slow, "statement_timeout", "lock_timeout")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: Store(store.settings).create(), range(2)))
    assert rows(store, "SELECT version_num FROM kp.alembic_version") == [{"version_num": REVISIONS[-1]}]


def test_a_migration_that_fails_says_why_and_changes_nothing(store):
    without_a_store(store, "RAISE 'no views here'")
    with pytest.raises(IngestError, match="could not be upgraded, and is as it was: no views here"):
        Store(store.settings).create()
    with psycopg.connect(store.url) as db:
        assert db.execute("SELECT FROM pg_tables WHERE schemaname = 'kp'").rowcount == 0


def test_a_replica_answers_searches_and_a_write_says_where_to_go(store, quick_library, monkeypatch, tmp_path):
    put(store, {"a.md": TEXT})
    (tmp_path / "b.md").write_text("Canoes too.")
    url = make_conninfo(store.url, options="-c default_transaction_read_only=on")  # writes fail as on a standby
    replica = with_settings(monkeypatch, KP_DATABASE_URL=url)
    assert found_in(replica) == [TEXT]
    for command in (["ingest", tmp_path / "b.md"], ["library", "set", "default", "chunk_size=300"], ["gc"]):
        refused = kp_here(*command)
        assert (refused.status, "set KP_DATABASE_URL to the primary" in refused.stderr) == (1, True)
    replica.close()


def test_an_old_pgvector_is_refused(store):
    rows(store, "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector' RETURNING 1")
    with pytest.raises(IngestError, match=r"pgvector 0\.7\.4; install 0\.8 or later"):
        Store(store.settings).create()
