"""Sources and blobs on real servers."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import fsspec
import pytest

from knowledge_pipeline.api.sources import follow
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.sources import local
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.files.blobs import BlobFiles
from knowledge_pipeline_tests.file_servers import PASSWORD, serving_http, serving_sftp, serving_webdav
from knowledge_pipeline_tests.ingest.sources.test_sources import MIRROR, names, swept, swept_in_steps
from knowledge_pipeline_tests.installation import eventually, write

SERVERS = {"sftp": serving_sftp, "webdav": serving_webdav, "http": serving_http}
SHA = "ab" * 32


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def served(request, running, tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    server = running.enter_context(SERVERS[request.param](tmp_path / "served"))
    for protocol, options in server.options.items():
        monkeypatch.setitem(fsspec.config.conf, protocol, options)
    monkeypatch.setenv("HOME", str(tmp_path))  # for known_hosts
    return server


@pytest.mark.parametrize("served", SERVERS, indirect=True)
@pytest.mark.parametrize("below", ["", "/team docs"])
def test_a_source_is_mirrored_and_an_outage_deletes_nothing(store, served, running, below):
    files = {"a.md": "Alpha.", "hr/2030/休假 #1 50%.md": "Ten days.", "hr/kept.md": "Kept.", ".hidden/x.md": "No."}
    folder = write(served.folder / below.lstrip("/"), files)
    follow(store, "default", served.url + below, MIRROR)
    assert swept(store) == ["+ a.md", "+ hr/2030/休假 #1 50%.md", "+ hr/kept.md"]
    assert swept(store) == []
    os.utime(write(folder, {"a.md": "Omega."}) / "a.md", (2e9, 2e9))  # as long as it was
    (folder / "hr/2030/休假 #1 50%.md").unlink()
    assert [step for step in swept_in_steps(store) if step] == [["+ a.md"], ["- hr/2030/休假 #1 50%.md"]]
    running.close()
    assert ["cannot be listed" in each for each in swept(store)] == [True]
    assert names(store) == ["a.md", "hr/kept.md"]


@pytest.mark.parametrize("served", ["sftp"], indirect=True)
def test_a_file_that_is_still_being_uploaded_waits(store, served, monkeypatch):
    monkeypatch.setattr(local, "QUIET_SECONDS", 3_600)
    follow(store, "default", served.url, MIRROR)
    write(served.folder, {"a.md": "The first ha"})
    assert swept(store) == []
    os.utime(write(served.folder, {"a.md": "The first half, and the rest."}) / "a.md", (1e9, 1e9))
    assert swept(store) == ["+ a.md"]


@pytest.mark.parametrize("served", ["sftp", "webdav"], indirect=True)
def test_a_wrong_password_is_an_error_that_does_not_repeat_it(store, served):
    next(iter(served.options.values()))["password"] = "wrong-password"
    follow(store, "default", served.url, MIRROR)
    [told] = swept(store)
    assert ("cannot be listed" in told, "wrong-password" in told) == (True, False)


@pytest.mark.parametrize("served", ["sftp", "webdav"], indirect=True)
def test_blobs_are_kept_there_by_several_threads(served, running):
    blobs = BlobFiles(Settings(blob_url=f"{served.url}/kp/blobs"))
    contents = {f"{n:064x}": os.urandom(40_000 * n + 1) for n in range(6)}
    assert (blobs.shas(), blobs.exists(SHA)) == (set(), False)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(blobs.put, contents, contents.values()))
        assert list(pool.map(blobs.read, contents)) == list(contents.values())
    blobs.remove(first := next(iter(contents)))
    blobs.remove(first)
    assert blobs.shas() == contents.keys() - {first}
    with pytest.raises(IngestError) as missing:
        blobs.read(first)
    running.close()
    with pytest.raises(IngestError) as down:
        blobs.exists(first)
    assert (missing.value.code, down.value.code) == (ErrorCode.BLOB_MISSING, ErrorCode.STORAGE_UNAVAILABLE)


@pytest.mark.parametrize("served", ["sftp"], indirect=True)
def test_a_dropped_session_is_opened_again_and_a_sweep_leaves_none_open(store, served):
    blobs = BlobFiles(Settings(blob_url=f"{served.url}/blobs"))
    blobs.put(SHA, b"Alpha.")
    served.hang_up()
    eventually(lambda: blobs._files.ftp.sock.closed, "the client to notice")
    assert blobs.read(SHA) == b"Alpha."
    blobs = None
    follow(store, "default", f"{served.url}/blobs", MIRROR)
    swept(store)
    eventually(lambda: gc.collect() >= 0 and all(each.is_closed() for each in served.connections), "all to close")


@pytest.mark.parametrize("served", ["sftp"], indirect=True)
def test_a_host_whose_key_has_changed_gets_no_password(served, tmp_path):
    import asyncssh

    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    write(tmp_path, {".ssh/known_hosts": f"[127.0.0.1]:{served.url.rpartition(':')[2]} {other}"})
    with pytest.raises(IngestError, match="does not match") as refused:
        BlobFiles(Settings(blob_url=served.url)).exists(SHA)
    assert PASSWORD not in refused.value.message


def test_a_site_has_the_files_that_its_pages_link_to_below_it(store, tmp_path):
    links = [
        *("a.md#top", "./b.md?download=1", "forms/2030/请假.md", "/docs/more", "guide/index.html", "broken.md"),
        *("../outside.md", "%2e%2e/outside.md", "mailto:ann@example.org", "?C=N;O=D", "#top", "http://[", "/"),
    ]
    pages = {"docs/index.html": "".join(f'<a href="{link}">x</a>' for link in links)}
    pages["docs/guide/index.html"] = "<p>The guide.</p><A HREF=setup.md>x</A>"
    texts = ("a", "b", "forms/2030/请假", "forms/2030/unlinked", "more/c", "guide/setup", "../outside")
    write(tmp_path / "site", pages | {f"docs/{name}.md": f"About {name}." for name in texts})
    statuses = {"/docs/forms/": 403, "/docs/forms/2030/": 404}
    with serving_http(tmp_path / "site", statuses) as site:
        follow(store, "default", f"{site.url}/docs/", MIRROR)
        swept_in_steps(store)
        wanted = ["a.md", "b.md", "forms/2030/请假.md", "guide/index.html", "guide/setup.md", "more/c.md"]
        assert names(store) == wanted
        statuses["/docs/more/"] = 503
        assert ["HTTP 503" in each for each in swept(store)] == [True]
        assert names(store) == wanted
