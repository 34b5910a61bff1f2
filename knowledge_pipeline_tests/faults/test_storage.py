import json
import os
import subprocess
from contextlib import suppress

import psutil
import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import PRIVATE_DATABASE, open_store
from knowledge_pipeline_tests.faults.invariants import (
    assert_recovered,
    assert_whole,
    edition,
    ingesting,
)
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, write

pytestmark = pytest.mark.slow


@pytest.fixture
def own_cluster(monkeypatch, embedding_server):
    """Makes an installation with a private cluster to itself, which the test may mistreat."""
    stores = []

    def make(folder):
        monkeypatch.setenv("KP_DATA_DIR", str(folder))
        monkeypatch.setenv("KP_RETRY_DELAY_SECONDS", "0")
        stores.append(open_store(load_settings()))
        library = Library(stores[0], "default")
        library.configure(visual=False, embedding_profile=embedding_server.profile())
        return stores[0], library

    yield make
    stores[0].close()
    stores[0].cluster.stop()


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def statuses_of(process):
    stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
    assert "Traceback" not in stderr, stderr
    return [json.loads(line).get("status") for line in stdout.splitlines()]


def test_a_command_outlasts_a_stopped_server_and_a_killed_private_cluster(own_cluster, embedding_server, tmp_path):
    store, library = own_cluster(tmp_path / "data")

    files = edition(0)
    embedding_server.stall()
    # By its URL it is somebody else's server, which the command must wait for and cannot start.
    with ingesting(write(tmp_path / "in", files), KP_DATABASE_URL=store.cluster.url(PRIVATE_DATABASE)) as process:
        assert embedding_server.stalled.wait(PATIENCE_SECONDS)
        store.cluster.stop()
        embedding_server.resume()
        next(line for line in process.stderr if "trying again" in line)
        store.cluster.start()
        assert statuses_of(process) == ["ready"] * len(files)
    assert_recovered(store, library, files, embedding_server)

    files = edition(1)
    embedding_server.stall()
    with ingesting(write(tmp_path / "in", files)) as process:
        assert embedding_server.stalled.wait(PATIENCE_SECONDS)
        postmaster = store.cluster.postmaster()
        for server_process in [postmaster, *postmaster.children()]:
            with suppress(psutil.NoSuchProcess):
                server_process.kill()
        embedding_server.resume()
        assert statuses_of(process) == ["ready"] * len(files)
    assert_recovered(store, library, files, embedding_server)


def test_a_full_disk_loses_nothing(small_disk, own_cluster, embedding_server, tmp_path):
    store, library = own_cluster(small_disk / "data")
    files = edition(0)
    folder = write(tmp_path / "in", files)
    ballast = small_disk / "ballast"

    embedding_server.stall()
    with ingesting(folder) as process:
        assert embedding_server.stalled.wait(PATIENCE_SECONDS)
        with ballast.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, psutil.disk_usage(str(small_disk)).free)
        [refused] = library.ingest(write(tmp_path / "late", {"late.txt": "No room for this."}))
        assert (refused.status, refused.error.code) == ("rejected", "storage_unavailable")
        embedding_server.resume()
        next(line for line in process.stderr if "No space left" in line or "unavailable" in line)
        ballast.unlink()
        statuses_of(process)
    assert_whole(store)

    embedding_server.texts.clear()
    library.ingest(folder)
    assert_recovered(store, library, files, embedding_server)
