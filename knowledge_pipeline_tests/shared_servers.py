"""A real S3 server and a real Redis on loopback, from PATH or else installed once from conda-forge."""

import json
import os
import shutil
import socket
import subprocess
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from filelock import FileLock

from knowledge_pipeline.store.postgres.programs import conda_program
from knowledge_pipeline_tests.installation import eventually, free_port

PACKAGES = ("redis-server", "seaweedfs")
ACCESS_KEY, SECRET_KEY, REDIS_PASSWORD = "dummy-access-key", "dummy/secret+key", "dummy-redis-password"


def program(name):
    if found := shutil.which(name):
        return found
    prefix = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "knowledge-pipeline" / "test-servers"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        reason = "put it on PATH, or micromamba, mamba or conda"
        if not (prefix / "bin" / name).exists() and (conda := conda_program()):
            shutil.rmtree(prefix, ignore_errors=True)
            command = [conda, "create", "-yq", "-p", prefix, "--override-channels", "-c", "conda-forge", *PACKAGES]
            reason = subprocess.run(command, capture_output=True, text=True).stderr[-500:]
    if not (prefix / "bin" / name).exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is missing: {reason}")
    return str(prefix / "bin" / name)


@contextmanager
def running(command, log, **environment):
    with log.open("a") as output:
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | environment, cwd=log.parent, stdout=output, stderr=output
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def s3_environment(endpoint, secret=SECRET_KEY):
    """Every S3 client in this process and its children gets this endpoint, and no other source of credentials."""
    import fsspec
    import s3fs

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        patch.delitem(fsspec.config.conf, "s3", raising=False)
        variables = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "FSSPEC_CONFIG_DIR": os.devnull,
        }
        for name, value in variables.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        try:
            yield
        finally:
            s3fs.S3FileSystem.clear_instance_cache()


@dataclass
class Bucket:
    files: object
    name: str

    @property
    def url(self):
        return f"s3://{self.name}"

    def put(self, contents):
        self.files.pipe({f"{self.name}/{key}": text.encode() for key, text in contents.items()}, batch_size=16)

    def remove(self, key):
        self.files.rm_file(f"{self.name}/{key}")


@dataclass
class S3Server:
    endpoint: str
    files: object

    def bucket(self):
        name = f"bucket-{uuid.uuid4().hex[:12]}"
        self.files.call_s3("create_bucket", Bucket=name)
        return Bucket(self.files, name)


def distinct_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def serving_s3(folder):
    import s3fs

    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = [f"-{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = dict(zip(options, distinct_ports(len(options)), strict=True))
    command = [
        *(program("weed"), f"-logdir={folder}", "server", f"-dir={folder}", "-s3", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-master.peers=none", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=16", "-volume.max=200"),
        "-volume.minFreeSpace=0",
        *(f"{option}={port}" for option, port in ports.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    with running(command, folder / "weed.log") as process, s3_environment(endpoint):

        def answers():
            assert process.poll() is None, (folder / "weed.log").read_text()
            with suppress(httpx.TransportError):
                return httpx.get(endpoint).status_code

        eventually(answers, "the S3 server")
        yield S3Server(endpoint, s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True))


@contextmanager
def serving_redis(folder):
    """Gives its URL."""
    import redis

    port = free_port()
    url = f"redis://:{REDIS_PASSWORD}@127.0.0.1:{port}/0"
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--requirepass", REDIS_PASSWORD]
    with running([*command, "--save", ""], folder / "redis.log") as process:

        def answers():
            assert process.poll() is None, (folder / "redis.log").read_text()
            with suppress(redis.ConnectionError), redis.Redis.from_url(url) as client:
                return client.ping()

        eventually(answers, "Redis")
        yield url
