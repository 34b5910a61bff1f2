"""`kp up`: a one-page upload until it is searchable, and a minute with nothing to do.

CPU time is that of `kp up`, all that it starts, and Postgres.
"""

import random
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import mean

import httpx
import psutil
import psycopg
import pymupdf

from benchmarks.harness import HERE, KP, Result, environment_of, kp, scratch_store
from knowledge_pipeline.store.database import Store

PAUSE_SECONDS = 10  # after an upload, in which its run ends. A few more make the next meet the sensor at another moment
IDLE_MINUTES = 3
UPLOAD_GOAL_SECONDS = 2
IDLE_GOAL_SECONDS = 3  # a twentieth of one core
TOPICS = ("pump", "valve", "boiler", "crane", "furnace", "lathe")
SEARCHABLE = "SELECT FROM current_chunks WHERE library = 'default' AND document_name = %s"


def results(corpus: Path) -> Iterator[Result]:
    with scratch_store() as store:
        kp(store, "ingest", HERE.parent / "samples" / "travel-policy.pdf")
        with served(environment_of(store), store.settings.data_dir) as (process, client):
            seconds, upload_cpu, idle_cpu, ticks = _measure(store, [process, store.cluster.postmaster()], client)
    work, figures = "A one-page upload, until it is searchable", f"{seconds:.1f} s, and {upload_cpu:.1f} CPU-s"
    yield Result(work, figures, f"{UPLOAD_GOAL_SECONDS} s", seconds <= UPLOAD_GOAL_SECONDS)
    work, figures = "A minute with nothing to do", f"{idle_cpu:.1f} CPU-s, and {ticks:.1f} ticks"
    yield Result(work, figures, f"{IDLE_GOAL_SECONDS} CPU-s", idle_cpu <= IDLE_GOAL_SECONDS)


def upload_seconds(store: Store, client: httpx.Client, topic: str) -> float:
    """Upload a page and time it until it is searchable. Then wait for its run to end."""
    with psycopg.connect(store.url, autocommit=True) as db:
        started = time.perf_counter()
        client.post("/api/v1/kb/default/documents", files={"files": (f"{topic}.pdf", _page(topic))}).raise_for_status()
        while not db.execute(SEARCHABLE, [f"{topic}.pdf"]).rowcount:
            time.sleep(0.1)
    taken = time.perf_counter() - started
    time.sleep(PAUSE_SECONDS + random.Random(topic).uniform(0, 5))
    return taken


def _measure(store: Store, roots: list[psutil.Process], client: httpx.Client) -> tuple[float, float, float, float]:
    upload_seconds(store, client, TOPICS[0])  # which warms it up
    started, cpu = time.perf_counter(), cpu_seconds(roots)
    seconds = [upload_seconds(store, client, topic) for topic in TOPICS[1:]]
    minutes, busy = (time.perf_counter() - started) / 60, cpu_seconds(roots) - cpu
    with psycopg.connect(store.cluster.url("knowledge_dagster"), autocommit=True) as db:
        count = "SELECT max(id) FROM job_ticks"
        (ticks,), cpu = db.execute(count).fetchone(), cpu_seconds(roots)
        time.sleep(60 * IDLE_MINUTES)
        idle_cpu, idle_ticks = cpu_seconds(roots) - cpu, db.execute(count).fetchone()[0] - ticks
    idle_cpu, idle_ticks = idle_cpu / IDLE_MINUTES, idle_ticks / IDLE_MINUTES
    return mean(seconds), (busy - idle_cpu * minutes) / len(seconds), idle_cpu, idle_ticks


@contextmanager
def served(environment: dict[str, str], folder: Path) -> Iterator[tuple[psutil.Process, httpx.Client]]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        port, ui_port = one.getsockname()[1], other.getsockname()[1]
    command = [KP, "up", "--port", str(port), "--ui-port", str(ui_port)]
    with psutil.Popen(command, env=environment, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            secret = next(found[1] for line in process.stdout if (found := re.search(r"#token=(\S+)", line)))
            headers = {"Authorization": f"Bearer {secret}"}
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as client:
                time.sleep(PAUSE_SECONDS)
                yield process, client
        finally:
            process.terminate()


def cpu_seconds(roots: list[psutil.Process]) -> float:
    """A process that has ended is counted in its parent's time."""
    total = 0.0
    for process in (each for root in roots for each in (root, *root.children(recursive=True))):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def _page(topic: str) -> bytes:
    sentence = "Check {0} of the {1} is made by the shift leader, who notes the pressure and signs the {1} log. "
    text = "\n\n".join("".join(sentence.format(4 * p + s, topic) for s in range(4)) for p in range(5))
    with pymupdf.open() as pdf:
        pdf.new_page().insert_textbox(pymupdf.Rect(72, 72, 520, 760), text, fontsize=11)
        return pdf.tobytes()
