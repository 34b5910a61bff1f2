"""Dagster's home in the data folder, and its instance for a command that runs jobs itself."""

from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from filelock import FileLock

from knowledge_pipeline.defs.internals import LOCAL_ARTIFACTS, NO_COMPUTE_LOGS
from knowledge_pipeline.defs.workers import check_sharing
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.files import write_whole
from knowledge_pipeline.store.folders import subfolder

PACKAGED = Path(__file__).parents[1]
WORKSPACE = PACKAGED / "workspace.yaml"
BROKER_RUNS = 200  # of one kind, running or waiting in the broker; the workers themselves bound how many run
NEVER_SECONDS = 10**9  # Dagster's own "off", 0, makes its monitor log an error for every run that waits
SENSOR_THREADS = 8  # one for each sensor, since their ticks wait
WARM_LAUNCHER = {"module": "knowledge_pipeline.defs.workers.warm", "class": "WarmRunLauncher"}
WORKER_LAUNCHER = {
    "module": "knowledge_pipeline.defs.workers.launcher",
    "class": "WorkerRunLauncher",
    "config": {"broker": {"env": "KP_BROKER_URL"}, "backend": None},  # by name, since it may hold a password
}


def write_home(settings: Settings) -> Path:
    """Write the DAGSTER_HOME of `kp up`: the packaged `dagster.yaml`, adjusted to the settings."""
    config = _packaged_config()
    config["concurrency"]["pools"]["default_limit"] = BROKER_RUNS if settings.broker_url else settings.concurrent_runs
    if settings.broker_url or settings.concurrent_runs > 1:
        config["concurrency"]["runs"] = {"max_concurrent_runs": -1}  # the pools bound them
    if settings.broker_url:
        check_sharing(settings)
        config["run_launcher"] = WORKER_LAUNCHER
        config["run_monitoring"]["start_timeout_seconds"] = NEVER_SECONDS  # the launcher finds lost runs itself
    else:
        config["run_launcher"] = WARM_LAUNCHER
    config["sensors"]["num_workers"] = SENSOR_THREADS
    return _write(_home(settings), config, "kp up")


def forget_default_limits(settings: Settings) -> None:
    """Let the pools take this start's default limit. On Postgres, Dagster fails to change one that it has stored."""
    with open_instance(settings.model_copy(update={"dagster_home": None})) as instance:
        for pool in instance.event_log_storage.get_pool_limits():
            if pool.from_default:
                instance.event_log_storage.delete_concurrency_limit(pool.name)


def write_workspace(settings: Settings, socket: Path) -> Path:
    """Write the workspace of `kp up`. With one code server for both, the daemon does not start its own every minute."""
    location = {"grpc_server": {"socket": str(socket), "location_name": "knowledge_pipeline"}}
    write_whole(path := _home(settings) / "workspace.yaml", yaml.safe_dump({"load_from": [location]}).encode())
    return path


def write_worker_home(settings: Settings) -> Path:
    """Write a worker's own DAGSTER_HOME. It keeps no compute logs, since the UI could not read them."""
    return _write(_home(settings) / "worker", _packaged_config() | {"compute_logs": NO_COMPUTE_LOGS}, "kp worker")


def open_instance(settings: Settings) -> dg.DagsterInstance:
    """Open the instance in which commands record their runs: another project's if it is set, or else our own."""
    overrides: dict[str, Any] = {"compute_logs": NO_COMPUTE_LOGS}  # capturing would redirect the command's own output
    if home := settings.dagster_home:
        if not home.is_dir():
            raise UsageError(f"KP_DAGSTER_HOME is {home}, which is not a folder; set it to the project's DAGSTER_HOME")
        return dg.DagsterInstance.local_temp(str(home), overrides=overrides)
    storage = _packaged_config()["storage"]
    where = settings.model_dump(mode="json", include={"data_dir", "database_url", "dagster_database_url", "pg_bin"})
    storage["custom"]["config"] = {"settings": where}
    overrides["storage"] = storage
    overrides["local_artifact_storage"] = LOCAL_ARTIFACTS | {"config": {"base_dir": str(_home(settings))}}
    return dg.DagsterInstance.local_temp(str(PACKAGED), overrides=overrides)


def _write(home: Path, config: dict[str, Any], command: str) -> Path:
    text = f"# Written by `{command}` at each start.\n{yaml.safe_dump(config)}"
    with FileLock(home / "dagster.yaml.lock"):  # several workers may start at once
        write_whole(home / "dagster.yaml", text.encode())
    return home


def _home(settings: Settings) -> Path:
    return subfolder(settings.data_dir, "dagster")


def _packaged_config() -> dict[str, Any]:
    return dict(yaml.safe_load((PACKAGED / "dagster.yaml").read_text(encoding="utf-8")))
