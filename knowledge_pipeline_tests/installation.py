"""Fixtures for a real installation: one Postgres cluster for the session, and a fresh pair of databases for a test."""

import io
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import psycopg
import pytest

from knowledge_pipeline import cli
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.sources import local
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.ingest.queue.attempts import work_on
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.settings import Settings, load_settings
from knowledge_pipeline.store.database import PRIVATE_DATABASE, open_store
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.leases import lease

KP = str(Path(sys.executable).with_name("kp"))
PATIENCE_SECONDS = int(os.environ.get("PATIENCE_SECONDS", "300"))  # only ever used up by a test that fails


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, request):
    """Start a private cluster. Its migrated databases are the templates that each test clones."""
    store = open_store(Settings(data_dir=tmp_path_factory.mktemp("cluster")))
    store.create()
    if any(item.get_closest_marker("slow") for item in request.session.items):
        from knowledge_pipeline.hosting.instance import open_instance

        open_instance(store.settings).dispose()
    store.close()
    with psycopg.connect(store.cluster.url("postgres"), autocommit=True) as db:
        db.execute("ALTER SYSTEM SET fsync = off")
        db.execute("SELECT pg_reload_conf()")
        db.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname LIKE 'knowledge%'")
    yield store.cluster
    store.cluster.stop()


@contextmanager
def fresh_store(cluster, data_dir):
    """Create an empty installation, and point the `KP_*` variables at it during the block."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(cluster.url("postgres"), autocommit=True) as db, pytest.MonkeyPatch.context() as patch:
        # Dagster's database has a template only if a slow test was selected.
        for (template,) in db.execute(
            "SELECT datname FROM pg_database WHERE datname ^@ %s", [PRIVATE_DATABASE]
        ).fetchall():
            db.execute(f"CREATE DATABASE {template.replace(PRIVATE_DATABASE, name)} TEMPLATE {template}")
        patch.setenv("KP_DATA_DIR", str(data_dir))
        patch.setenv("KP_DATABASE_URL", cluster.url(name))
        patch.setenv("KP_RETRY_DELAY_SECONDS", "0")
        store = open_store(load_settings())
        try:
            yield store
        finally:
            store.close()
            for suffix in ("", "_dagster"):
                db.execute(f"DROP DATABASE IF EXISTS {name}{suffix} (FORCE)")


@pytest.fixture
def same_variables():
    """Remove the `KP_*` variables that a test leaves. `monkeypatch` is undone after `store`, and may restore some."""
    before = set(os.environ)
    yield
    for name in [name for name in os.environ if name.startswith("KP_") and name not in before]:
        del os.environ[name]


@pytest.fixture(autouse=True)
def no_wait_for_growing_files(same_variables, monkeypatch):
    monkeypatch.setattr(local, "QUIET_SECONDS", 0)


@pytest.fixture
def store(cluster, tmp_path):
    with fresh_store(cluster, tmp_path / "data") as store:
        yield store


@pytest.fixture
def library(store):
    """The library `default`, with the real default model."""
    library = Library(store, "default")
    library.configure(visual=False, ocr=False)
    return library


@pytest.fixture
def instance(store):
    from knowledge_pipeline.hosting.instance import open_instance

    with open_instance(store.settings) as instance:
        yield instance


def with_settings(monkeypatch, **environment):
    """Return the same installation, as a process with these variables sees it."""
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    return open_store(load_settings())


def offer(store, files, library="default", **labels):
    """Admit `{name: text or bytes}`, with any `metadata` or `readers`, and run nothing."""
    ensure_library(store, library)
    contents = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
    return admit(store, library, [replace(Upload.of_bytes(name, data), **labels) for name, data in contents.items()])


def work_off(store, kind="text"):
    """Give each waiting document one attempt, by calling the stages with no Dagster around them."""
    with lease(store, str(uuid.uuid4())) as lease_token:
        with store.transaction() as db:
            waiting = tasks.waiting(db, kind, 1_000_000)
        run = Run(store, lease_token, [stage.name for stage in STAGES.of_kind(kind)])
        return [outcome for task in waiting for outcome in work_on(run, kind, task.partition_key)]


def put(store, files, library="default", **labels):
    """Make `{name: text or bytes}` searchable, the quick way."""
    offer(store, files, library, **labels)
    return work_off(store)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def rows(store, query, *parameters):
    with store.transaction() as db:
        return db.execute(query, parameters or None).fetchall()


@dataclass
class Command:
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


def kp(*arguments, **environment):
    """Run the installed command, in the installation that the environment names."""
    done = subprocess.run(
        [KP, *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Command(done.returncode, done.stdout, done.stderr)


def kp_here(*arguments, typed=""):
    """Run a command in this process, which saves the second that starting one takes."""
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"stdin": io.StringIO(typed), "stdout": stdout, "stderr": stderr}.items():
            patch.setattr(sys, name, value)
        patch.setattr(sys, "argv", ["kp", *map(str, arguments)])
        for name, value in {"handlers": [], "propagate": True, "level": logging.NOTSET}.items():
            patch.setattr(logging.getLogger("knowledge_pipeline"), name, value)
        with pytest.raises(SystemExit) as ended:
            cli.main()
    return Command(ended.value.code, stdout.buffer.getvalue().decode(), stderr.buffer.getvalue().decode())


def eventually(condition, what="the condition"):
    """Poll `condition`, and return the first true value that it gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.25)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Served:
    process: subprocess.Popen
    ui_url: str
    api_url: str
    log: Path

    def graphql(self, query, **variables):
        reply = httpx.post(f"{self.ui_url}/graphql", json={"query": query, "variables": variables}, timeout=120).json()
        assert "errors" not in reply, reply
        return reply["data"]

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(f"{self.ui_url}/server_info").is_success
        except httpx.TransportError:
            return False


@contextmanager
def kp_up(folder, *options, **environment):
    """Run `kp up` on free ports, in the installation that the environment names. It takes 25 CPU-seconds to start."""
    ui_port, port, log = free_port(), free_port(), folder / "up.log"
    with log.open("w") as output:
        command = [KP, "up", "--ui-port", str(ui_port), "--port", str(port), *options]
        process = subprocess.Popen(command, env=os.environ | environment, stdout=output, stderr=subprocess.STDOUT)
    served = Served(process, f"http://127.0.0.1:{ui_port}", f"http://127.0.0.1:{port}", log)
    try:
        eventually(served.is_up, "the Dagster UI")
        yield served
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(PATIENCE_SECONDS)


@pytest.fixture
def quick_library(library, embedding_server):
    """The library `default` on a loopback endpoint, for tests in which the model is not the point."""
    library.configure(embedding_profile=embedding_server.profile())
    return library


def prose(topic, paragraphs=3):
    """Paragraphs that are each a chunk of their own, and that no other topic shares."""
    sentence = "Entry {0} of the {1} log records reading {2} and the checks made on the {1} that day. "
    return "\n\n".join("".join(sentence.format(p, topic, s) for s in range(4)).strip() for p in range(paragraphs))


def pdf_of(*pages):
    """A PDF with a page for each text, and a scanned page for each None."""
    import pymupdf

    document = pymupdf.open()
    for number, text in enumerate(pages):
        page = document.new_page()
        if text is not None:
            page.insert_textbox(pymupdf.Rect(72, 144, 520, 700), text, fontsize=12)
            continue
        picture = pymupdf.open()
        picture.new_page().insert_text((72, 144 + 40 * number), f"Scanned ledger sheet {number + 1}", fontsize=24)
        page.insert_image(page.rect, pixmap=picture[0].get_pixmap(dpi=100))
    return document.tobytes(deflate=True)
