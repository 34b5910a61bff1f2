"""Follows the tutorial and the guides: runs each `$` line of a page, and looks for the output that the page shows."""

import re
import runpy
import shlex
import shutil
import subprocess
import time
from functools import partial

import pytest

from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, eventually, kp_here, kp_up
from knowledge_pipeline_tests.test_manual import ROOT, text_of

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def clone(store, tmp_path, monkeypatch):
    for name in ("samples", "examples/rulebook"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(ROOT / "docs" / page), re.DOTALL)


def steps(page):
    """Return each command with the lines that the page shows below it."""
    found = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    assert found
    return found


def output_of(command):
    if not command.startswith("kp "):
        return subprocess.run(["bash", "-c", command], check=True, capture_output=True, timeout=PATIENCE_SECONDS).stdout
    done = kp_here(*shlex.split(command)[1:])
    assert done.status == 0, (command, done)
    return done.stdout + done.stderr


def lacks(output, shown):
    """Return the lines of `shown` that `output` lacks. `...` stands for any text, and columns may have any width."""
    patterns = {line: ".*".join(map(re.escape, "".join(line.split()).split("..."))) for line in shown.splitlines()}
    printed = ["".join(line.split()) for line in output.splitlines()]
    return [line for line, pattern in patterns.items() if not any(re.fullmatch(pattern, each) for each in printed)]


def follow(commands):
    for command, shown in commands:
        output = output_of(command)
        assert lacks(output, shown) == [], f"$ {command}\n{output}"


def shows_after_a_pause(command, shown):
    time.sleep(2)  # asking more often would take the processor from the sensor
    return not lacks(output_of(command), shown)


def test_the_tutorial(tmp_path):
    with kp_up(tmp_path):
        for command, shown in steps("tutorial.md"):
            if command.startswith("kp documents"):  # the reader repeats this until the sensor has done its work
                eventually(partial(shows_after_a_pause, command, shown), shown)
            follow([(command, shown)])


@pytest.mark.parametrize("guide", ["shared-drive", "rulebook"])
def test_a_guide_for_the_command_line(guide):
    follow(steps(f"how-to/{guide}.md"))


def test_the_guide_to_measuring_search(tmp_path):
    (tmp_path / "questions.csv").write_text(*blocks("how-to/evaluate.md", "csv"))
    follow(steps("how-to/evaluate.md"))


def test_the_guide_to_extracting_fields(instance, tmp_path):
    import dagster as dg

    from knowledge_pipeline import build_defs
    from knowledge_pipeline_tests.defs.ui import run_eager

    page = "how-to/extract-fields.md"
    (tmp_path / "invoice_tags.py").write_text(*blocks(page, "python"))
    defs = dg.Definitions.merge(runpy.run_path("invoice_tags.py")["defs"], build_defs())
    *ingesting, listing, searching = steps(page)
    cursor = run_eager(instance, defs)
    follow(ingesting)
    run_eager(instance, defs, cursor)
    follow([listing, searching])


def test_the_definitions_in_the_guide_to_a_dagster_project_load(tmp_path):
    import dagster as dg

    (tmp_path / "project.py").write_text("\n".join(blocks("how-to/dagster-project.md", "python")))
    found = runpy.run_path("project.py")
    own = dg.Definitions([found["tickets"], found["characters"]], asset_checks=[found["no_placeholders"]])
    merged = dg.Definitions.merge(own, found["build_defs"]("kb"), found["defs"])
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_asset_graph().get(dg.AssetKey("characters")).parent_keys == {dg.AssetKey(["kb", "chunks"])}
