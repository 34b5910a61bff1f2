import re
import stat

import pytest
from typer.testing import CliRunner

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.running_server import announced
from knowledge_pipeline.cli import build_app
from knowledge_pipeline.server.search_client import served_search
from knowledge_pipeline_tests.installation import kp, kp_here, put

QUESTION = {"query": "潮汐", "mode": "sparse"}


@pytest.fixture
def announce(service):
    put(service.store, {"潮汐.md": "# 潮汐\n\n潮汐表每周张贴。\n\n| 港口 | 潮汐 |\n|---|---|\n| 宁波 | 半日潮 |"})
    return lambda: announced(service.store.settings, "127.0.0.1", service.port, service.secret)


def test_a_search_prints_the_same_whoever_answers_it(service, announce):
    workspaces.configure_workspace(service.store, "港 #1", {}, {"default": 0})
    commands = [
        ["潮汐"],
        ["潮汐", "--json"],
        ["潮汐", "-w", "港 #1"],
        ["zebra", "--mode", "sparse"],
        ["a", "-l", "none"],
        [" "],
    ]

    def outcomes():
        done = [CliRunner().invoke(build_app(), ["search", *arguments]) for arguments in commands]
        return [(each.stdout, each.stderr, str(each.exception)) for each in done]

    alone = outcomes()
    with announce():
        assert served_search(service.store.settings, "default", "港 #1", QUESTION)[0]
        assert outcomes() == alone
    assert "半日潮" in alone[1][0]


@pytest.mark.slow
def test_a_served_search_loads_neither_a_database_driver_nor_a_model(announce):
    with announce():
        done = kp("search", "潮汐", "--json", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.lines[0]["document_name"] == "潮汐.md"
    assert imported & {"typer", "psycopg", "numpy", "torch", "fastapi"} == {"typer"}


def test_the_secret_is_private_and_is_sent_only_to_a_living_server_of_the_same_settings(service, announce):
    settings = service.store.settings
    path = settings.data_dir / "service.json"
    with announce():
        left_by_a_kill = path.read_bytes()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert served_search(settings, "default", None, QUESTION)
        assert served_search(settings.model_copy(update={"rerank_model": "another"}), "default", None, QUESTION) is None
    assert not path.exists()
    path.write_bytes(left_by_a_kill)
    assert served_search(settings, "default", None, QUESTION) is None


def test_a_report_links_to_the_running_server_unless_a_url_is_set(store, quick_library, tmp_path, monkeypatch):
    def linked():
        kp_here("report", tmp_path)
        return set(re.findall(r'href="([^"]*)/#/documents', (tmp_path / "report.html").read_text()))

    put(store, {"a.pdf": "%PDF-1.7\nbroken"})
    with announced(store.settings.model_copy(update={"service_url": "http://127.0.0.1:8102"}), "127.0.0.1", 8102, ""):
        assert linked() == {"http://127.0.0.1:8102"}
        monkeypatch.setenv("KP_SERVICE_URL", "https://kb.example.org")
        assert linked() == {"https://kb.example.org"}
