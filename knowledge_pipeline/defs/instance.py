"""Dagster's home in the data folder, and its instance for a command that runs jobs itself."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import dagster as dg
import yaml

from knowledge_pipeline.settings import Settings

PACKAGED = Path(str(files("knowledge_pipeline.defs")))
WORKSPACE = PACKAGED / "workspace.yaml"


def write_home(settings: Settings) -> Path:
    """A DAGSTER_HOME for `kp up`: the packaged `dagster.yaml`, with what the settings change in it."""
    config = _packaged_config()
    config["concurrency"]["pools"]["default_limit"] = settings.concurrent_runs
    home = _home(settings)
    (home / "dagster.yaml").write_text(
        f"# Written by `kp up` at each start.\n{yaml.safe_dump(config)}", encoding="utf-8"
    )
    return home


def open_instance(settings: Settings) -> dg.DagsterInstance:
    storage = _packaged_config()["storage"]
    where = settings.model_dump(mode="json", include={"data_dir", "database_url", "dagster_database_url", "pg_bin"})
    storage["custom"]["config"] = {"settings": where}
    overrides = {
        "storage": storage,
        "local_artifact_storage": {
            "module": "dagster._core.storage.root",
            "class": "LocalArtifactStorage",
            "config": {"base_dir": str(_home(settings))},
        },
        # Capturing would take the terminal's own streams away from the command.
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    }
    return dg.DagsterInstance.local_temp(str(PACKAGED), overrides=overrides)


def _home(settings: Settings) -> Path:
    home = settings.data_dir / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    return home


def _packaged_config() -> dict[str, Any]:
    return dict(yaml.safe_load((PACKAGED / "dagster.yaml").read_text(encoding="utf-8")))
