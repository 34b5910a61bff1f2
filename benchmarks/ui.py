"""How long pages of the Dagster UI take to show their content."""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

from benchmarks.harness import environment_of
from knowledge_pipeline.hosting.instance import write_home
from knowledge_pipeline.store.database import Store

PARTITIONS = "partitions of `index`"
# A path, and the text that shows it to have loaded.
PAGES = {
    "asset graph": ("/asset-groups/", "text=Materialize all"),
    PARTITIONS: ("/assets/index?view=partitions", r"text=/Materialized \([1-9]/"),
    "runs": ("/runs", "text=index_documents"),
}
PATIENCE_MS = 120_000


def load_times(store: Store, pages: Iterable[str] = PAGES) -> Iterator[tuple[str, float]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [
        Path(sys.executable).with_name("dagster-webserver"),
        "-p",
        str(port),
        "-m",
        "knowledge_pipeline.definitions",
    ]
    environment = environment_of(store) | {"DAGSTER_HOME": str(write_home(store.settings))}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _answers(url):
                time.sleep(0.5)
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                for name in pages:
                    (path, sign), started = PAGES[name], time.perf_counter()
                    page.goto(url + path, timeout=PATIENCE_MS)
                    page.locator(sign).first.wait_for(timeout=PATIENCE_MS)
                    yield name, time.perf_counter() - started
        finally:
            server.terminate()


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/server_info").is_success
    return False
