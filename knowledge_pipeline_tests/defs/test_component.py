"""The example project, and Dagster's own `dg`."""

import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import dagster as dg
import pytest

from knowledge_pipeline_tests.defs.ui import (
    check_results,
    latest_checks,
    latest_metadata,
    partition_statuses,
    run_eager,
    run_requested,
)
from knowledge_pipeline_tests.installation import offer, prose
from knowledge_pipeline_tests.plugin_packages import SUBTITLES

EXAMPLE = Path(__file__).parents[2] / "examples" / "dg-project"
COMPONENT = "knowledge_pipeline.KnowledgePipelineComponent"


@pytest.fixture
def project(tmp_path):
    """A copy of the example."""
    yield shutil.copytree(EXAMPLE, tmp_path / "project")
    for name in [name for name in sys.modules if name.partition(".")[0] == "handbook"]:
        del sys.modules[name]


def load(project, monkeypatch):
    monkeypatch.syspath_prepend(project / "src")
    return import_module("handbook.definitions").defs()


def run_dg(project, *arguments):
    config = project.parent / "user.toml"
    config.write_text("[cli.telemetry]\nenabled = false\n")
    path = os.pathsep.join(filter(None, [str(project / "src"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"DG_CLI_CONFIG": str(config), "PYTHONPATH": path}
    command = [Path(sys.executable).with_name("dg"), *arguments]
    return subprocess.run(command, cwd=project, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_examples_asset_and_check_receive_each_good_documents_chunks_in_a_range_with_a_corrupt_file(
    store, quick_library, instance, project, subtitles_plugin, use_plugins, monkeypatch
):
    use_plugins(subtitles_plugin)
    defs = load(project, monkeypatch)
    cursor = run_eager(instance, defs)
    files = {
        "log.md": prose("pump"),
        "bad.pdf": "%PDF-1.7\nbroken",
        "film.srt": SUBTITLES,
        "draft.md": "TODO: write it.",
    }
    offer(store, files)
    log, bad, film, draft = (f"default/{name}@v1" for name in files)

    [whole_range] = run_requested(instance, "kb_documents_sensor", defs)
    assert not whole_range.success
    assert partition_statuses(instance, "kb/index", "kb") == ({log, film, draft}, {bad})

    run_eager(instance, defs, cursor)
    run_requested(instance, "kb_checks_sensor", defs)
    stored = {f"default/{each.name}@v1": each.chunks for each in quick_library.documents() if each.status == "ready"}
    assert {key: made["chunks"] for key, made in latest_metadata(instance, "reading_time").items()} == stored
    checked = latest_checks(instance, "kb/chunks", "no_placeholders")
    assert {key: record.evaluation.metadata["chunks"].value for key, record in checked.items()} == stored
    assert check_results(instance, "kb/chunks", "no_placeholders") == {log: True, film: True, draft: False}


def test_dg_lists_the_component_and_scaffolds_a_second_one_with_a_store_of_its_own(project, monkeypatch):
    listed = run_dg(project, "list", "components", "--package", "knowledge_pipeline", "--json")
    assert [item["key"] for item in json.loads(listed)["items"]] == [COMPONENT]

    run_dg(project, "scaffold", "defs", COMPONENT, "legal")
    with (project / "src/handbook/defs/legal/defs.yaml").open("a") as file:
        file.write("  data_dir: stores/legal\n  database_url_env: LEGAL_DATABASE_URL\n")
    monkeypatch.setenv("LEGAL_DATABASE_URL", "postgresql://kp:s3cr3t@127.0.0.1:1/legal")
    defs = load(project, monkeypatch)

    dg.Definitions.validate_loadable(defs)
    assert {dg.AssetKey(["kb", "index"]), dg.AssetKey(["legal", "index"])} <= set(defs.resolve_all_asset_keys())
    legal = defs.resources["legal_knowledge_base"]
    assert legal.data_dir == str(project / "stores" / "legal")
    assert (type(legal.database_url), legal.database_url.env_var_name) == (dg.EnvVar, "LEGAL_DATABASE_URL")
