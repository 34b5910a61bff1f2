"""Runs `kp` in this process, which spares a test the imports of a new one."""

import json

from typer.testing import CliRunner

from knowledge_pipeline.cli import build_app


def run(*arguments):
    """An `IngestError` is raised, not printed."""
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def lines(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]
