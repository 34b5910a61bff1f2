"""The pipeline's own Dagster instance, and its home in the data folder."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from filelock import FileLock

from knowledge_pipeline import defs
from knowledge_pipeline.defs.host import Host, Outcome
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.hosting import history
from knowledge_pipeline.hosting.internals import LOCAL_ARTIFACTS, NO_COMPUTE_LOGS, InstanceRef
from knowledge_pipeline.hosting.workers import check_sharing, count_workers
from knowledge_pipeline.settings import SERVING_MARK, Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.atomic import write_whole
from knowledge_pipeline.store.files.folders import subfolder
from knowledge_pipeline.store.queue import wakeups

PACKAGED = Path(defs.__file__).parent
BROKER_POOL_LIMIT = 200  # this counts runs that wait in the broker too; the workers bound how many execute
NEVER_SECONDS = 10**9  # Dagster's own "off", 0, makes its monitor log an error for every run that waits
SENSOR_THREADS = 32  # each of our eight sensors holds one while its tick waits, and a project's own need some too
TICK_SECONDS = 175
TICK_TIMEOUT_SECONDS = 240  # a tick's last poll may take Dagster's usual minute
REST_FACTOR = 4  # an empty poll is followed by this many times its length, or notifications could keep a core busy
OWN_INSTANCE: dict[str, Any] = {"instance_class": {"module": __name__, "class": "OwnInstance"}}
WARM_LAUNCHER = {"module": "knowledge_pipeline.hosting.warm", "class": "WarmRunLauncher"}
WORKER_LAUNCHER = {
    "module": "knowledge_pipeline.hosting.workers.launcher",
    "class": "WorkerRunLauncher",
    "config": {"broker": {"env": "KP_BROKER_URL"}, "backend": None},  # by name, since it may hold a password
}


class OwnInstance(Host, dg.DagsterInstance):
    """Only the configuration that this module writes names this class, so no other project's instance is touched."""

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    config_defaults = staticmethod(InstanceRef.config_defaults)
    drop_events, trim_history = history.drop_events, history.trim

    def tick(
        self, context: dg.SensorEvaluationContext, store: Store, poll: Callable[[], Outcome], interval: float, *on: str
    ) -> Outcome:
        """Under `kp up`, wait for something to do. A new tick takes five seconds, and costs many times one poll."""
        is_preview = context.last_tick_completion_time is None
        if is_preview or SERVING_MARK not in os.environ:
            return poll()
        deadline = time.monotonic() + TICK_SECONDS
        with wakeups.listening(store, wakeups.STOP, *on) as wait:
            while not self._is_stopped(context.sensor_name):
                started = time.monotonic()
                if outcome := poll():
                    return outcome
                rest = min(REST_FACTOR * (time.monotonic() - started), interval)
                time.sleep(rest)
                if time.monotonic() > deadline or wakeups.STOP in wait(interval - rest):
                    break
        return None

    def count_slots(self, store: Store, kind: str) -> int:
        return count_workers(store, kind) if store.settings.broker_url else super().count_slots(store, kind)

    def end_lost_runs(self, store: Store) -> None:
        if store.settings.broker_url and (end := getattr(self.run_launcher, "end_lost_runs", None)):
            end(store)

    def _is_stopped(self, sensor: str) -> bool:
        return any(state.instigator_name == sensor and not state.is_running for state in self.all_instigator_state())


def write_home(settings: Settings) -> Path:
    """Write the DAGSTER_HOME of `kp up`: the packaged `dagster.yaml`, adjusted to the settings."""
    config = _packaged_config() | OWN_INSTANCE
    pools = config["concurrency"]["pools"]
    if settings.broker_url or settings.concurrent_runs > 1:
        config["concurrency"]["runs"] = {"max_concurrent_runs": -1}  # the pools bound them
    if settings.broker_url:
        check_sharing(settings)
        config["run_launcher"], pools["default_limit"] = WORKER_LAUNCHER, BROKER_POOL_LIMIT
        config["run_monitoring"]["start_timeout_seconds"] = NEVER_SECONDS  # the launcher finds lost runs itself
    else:
        config["run_launcher"], pools["default_limit"] = WARM_LAUNCHER, settings.concurrent_runs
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
    return dg.DagsterInstance.local_temp(str(PACKAGED), overrides=overrides | OWN_INSTANCE)


def _write(home: Path, config: dict[str, Any], command: str) -> Path:
    text = f"# Written by `{command}` at each start.\n{yaml.safe_dump(config)}"
    with FileLock(home / "dagster.yaml.lock"):  # several workers may start at once
        write_whole(home / "dagster.yaml", text.encode())
    return home


def _home(settings: Settings) -> Path:
    return subfolder(settings.data_dir, "dagster")


def _packaged_config() -> dict[str, Any]:
    return dict(yaml.safe_load((PACKAGED / "dagster.yaml").read_text(encoding="utf-8")))
