"""`kp up` takes its ports before it starts anything."""

import signal
import socket
from contextlib import contextmanager, nullcontext

import pytest
from fastapi.testclient import TestClient

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.server import up
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline_tests.installation import free_port, with_settings

pytestmark = pytest.mark.slow


@pytest.fixture
def new_store(tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)  # the handlers are pytest's
    return Store(Settings(data_dir=tmp_path))


@pytest.mark.parametrize("option", ["--port", "--ui-port"])
def test_a_taken_port_is_refused_before_postgres_or_dagster_starts(new_store, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"--port": free_port(), "--ui-port": free_port(), option: taken.getsockname()[1]}
        with pytest.raises(IngestError, match=f"choose another port with {option}$"):
            up.serve(new_store, "127.0.0.1", ports["--port"], ports["--ui-port"], print)
    assert not new_store.cluster.folder.exists()


def test_both_ports_are_held_when_the_first_child_starts(new_store, monkeypatch):
    ports, reached = (free_port(), free_port()), []

    @contextmanager
    def connect_instead(*arguments):
        for port in ports:
            with socket.create_connection(("127.0.0.1", port)):
                reached.append(port)
        raise KeyboardInterrupt
        yield

    monkeypatch.setattr(up, "dagster_services", connect_instead)
    up.serve(new_store, "127.0.0.1", *ports, print)
    assert reached == list(ports)


def test_a_given_secret_is_the_owners_and_is_not_printed(store, monkeypatch):
    secret, port, said, statuses = "s" * 32, free_port(), [], []
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.setattr(up, "dagster_services", lambda *arguments: nullcontext())

    def ask_instead(server, sockets):
        with TestClient(server.config.app) as client:
            statuses.append(client.get("/metrics", headers={"Authorization": f"Bearer {secret}"}).status_code)

    monkeypatch.setattr(up.uvicorn.Server, "run", ask_instead)
    up.serve(with_settings(monkeypatch, KP_OWNER_SECRET=secret), "127.0.0.1", port, free_port(), said.append)
    assert (statuses, secret in str(said)) == ([200], False)
