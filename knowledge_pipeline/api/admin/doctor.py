"""Checks what this installation has, and names the command that installs each missing part."""

import importlib.util
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from knowledge_pipeline.chunking.strategies import STRATEGIES
from knowledge_pipeline.embedding.hardware import Hardware
from knowledge_pipeline.entry_points import CHUNKERS, PARSERS, installed
from knowledge_pipeline.errors import ErrorCode, IngestError, NoStoreError, install_command
from knowledge_pipeline.hosting import workers
from knowledge_pipeline.parsing.formats import RESERVED
from knowledge_pipeline.parsing.office.preview import libreoffice
from knowledge_pipeline.parsing.worker import worker_for
from knowledge_pipeline.settings import DEFAULT_MODEL, MB, Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.files.folders import open_subfolders
from knowledge_pipeline.store.postgres import privileges, programs
from knowledge_pipeline.store.postgres.servers import versions

LOW_DISK_MB = 1_024
PLUGIN_LOAD_SECONDS = 120  # enough to import torch on a slow machine
# An extra, a module that it installs, and what it is for.
EXTRAS = (
    ("chm", "chm", "CHM files; compiles against libchm-dev (Homebrew: chmlib)"),
    ("visual", "colpali_engine", "finding scans with visual=true"),
    ("s3", "s3fs", "sources and blobs in S3"),
    ("sftp", "paramiko", "sources and blobs over SFTP"),
    ("webdav", "webdav4", "sources and blobs over WebDAV"),
    ("celery", "dagster_celery", "workers on several machines"),
)


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    present: bool
    detail: str
    remedy: str | None = None
    required: bool = False


def diagnose(store: Store) -> Iterator[Part]:
    """Check each part. This installs, downloads and creates nothing."""
    settings = store.settings
    yield from _database(store)
    yield _privacy(settings)
    yield _disk(settings)
    yield _model()
    yield _hardware(settings)
    for extra, module, purpose in EXTRAS:
        yield _optional(f"{extra} extra", importlib.util.find_spec(module), purpose, install_command(extra))
    yield from _plugins(settings)
    install = "apt install libreoffice-writer libreoffice-calc libreoffice-impress"
    yield _optional("LibreOffice", libreoffice(), "previews and boxes for Office files", install)
    configure = "export KP_LLM_BASE_URL=... KP_LLM_MODEL=..."
    purpose = "contextual chunks, typing of contents, questions for `kp eval`"
    yield _optional("LLM", settings.llm_base_url and settings.llm_model, purpose, configure)


def _plugins(settings: Settings) -> Iterator[Part]:
    """Load each plug-in in a worker process, since a broken one may crash or hang the process that imports it."""
    limits = settings.limits.within(PLUGIN_LOAD_SECONDS)
    for kind, group, built_in in (("parser", PARSERS, RESERVED), ("chunker", CHUNKERS, STRATEGIES)):
        for name, plugin in installed(group).items():
            fault = f"{plugin} is ignored, because {name} is built in" if name in built_in else None
            try:
                worker_for("parsing").call(str(plugin), limits, plugin.check)
            except IngestError as error:
                is_explained = error.code is ErrorCode.PLUGIN_FAILED
                fault = error.message if is_explained else f"{plugin} crashes or hangs on import"
            remedy = fault and f"repair or uninstall {plugin.version}"
            yield Part(f"{kind} plug-in {name}", fault is None, fault or plugin.version, remedy)


def _optional(name: str, found: object, purpose: str, remedy: str) -> Part:
    return Part(name, bool(found), purpose, None if found else remedy)


def _database(store: Store) -> Iterator[Part]:
    settings = store.settings
    if store.is_private and programs.installed_bin(settings) is None:
        if not settings.pg_bin and (conda := programs.conda_program()):
            yield Part("PostgreSQL", False, f"{conda} installs it on first use", "kp ingest PATH")
        else:
            yield Part("PostgreSQL", False, "not found", programs.WAYS_TO_GET_POSTGRES, required=True)
        return
    try:
        with store.transaction() as db:
            (server, pgvector), readers = versions(db), privileges.readers(db)
    except NoStoreError as error:
        yield _unused_server(store)
        yield Part("store", False, error.message, "kp ingest PATH")
    except IngestError as error:
        yield Part("PostgreSQL", False, error.message, "check KP_DATABASE_URL and KP_PG_BIN", required=True)
    else:
        where = f"private, in {store.cluster.folder}" if store.is_private else "at KP_DATABASE_URL"
        yield Part("PostgreSQL", True, f"{server} with pgvector {pgvector}, {where}", required=True)
        remedy = "REVOKE ALL ON current_chunks FROM PUBLIC" if "PUBLIC" in readers else None
        yield Part("SQL readers", True, f"these roles can read current_chunks: {', '.join(readers)}", remedy)
        yield from _orchestration(store)


def _unused_server(store: Store) -> Part:
    if store.is_private:
        return Part("PostgreSQL", True, f"its programs are in {programs.installed_bin(store.settings)}", required=True)
    with store.reach() as db:
        server, pgvector = versions(db)
    detail = f"{server} with {f'pgvector {pgvector}' if pgvector else 'no pgvector'}, at KP_DATABASE_URL"
    return Part("PostgreSQL", bool(pgvector), detail, None if pgvector else "install pgvector there", required=True)


def _privacy(settings: Settings) -> Part:
    if folders := shlex.join(map(str, open_subfolders(settings.data_dir))):
        return Part("private data folder", False, "other users can read stored files", f"chmod go= {folders}")
    return Part("private data folder", True, "only its owner can read stored files")


def _orchestration(store: Store) -> Iterator[Part]:
    from knowledge_pipeline.defs.names import Names
    from knowledge_pipeline.hosting.instance import open_instance

    names = Names.under(store.settings.key_prefix)
    try:
        store.session().close()
        with open_instance(store.settings) as instance:
            keys = len(instance.get_dynamic_partitions(names.partitions_name))
        most, sensor, job = store.settings.max_partitions, names.of("partitions_sensor"), names.of("prune_partitions")
        remedy = f"Retry or delete the failed documents, turn `{sensor}` on, and run `{job}`."
        yield _optional("room for partitions", keys <= most, f"{keys:,} of {most:,}", remedy)
        if store.settings.broker_url:
            workers.check_sharing(store.settings)
            count = workers.count_workers(store, "text")
            yield _optional("workers", count, f"{count} take text runs", "kp worker")
    except IngestError as error:
        yield Part("Dagster", False, error.message, required=True)


def _disk(settings: Settings) -> Part:
    existing = next(folder for folder in (settings.data_dir, *settings.data_dir.parents) if folder.exists())
    free = shutil.disk_usage(existing).free // MB
    remedy = "kp gc, or point KP_DATA_DIR at a larger disk" if free < LOW_DISK_MB else None
    return Part("disk space", remedy is None, f"{free:,} MB free for {settings.data_dir}", remedy)


def _model() -> Part:
    from huggingface_hub import try_to_load_from_cache

    is_cached = isinstance(try_to_load_from_cache(DEFAULT_MODEL, "model.safetensors"), str)
    detail = DEFAULT_MODEL if is_cached else f"{DEFAULT_MODEL}, which the first ingest downloads"
    return _optional("default model", is_cached, detail, f"hf download {DEFAULT_MODEL}")


def _hardware(settings: Settings) -> Part:
    try:
        placement = Hardware.of(settings).place()
    except IngestError as error:
        return Part("device", False, error.message, "check KP_DEVICE and KP_PRECISION", required=True)
    return Part("device", True, f"the default model runs on {placement.device}, in {placement.precision}")
