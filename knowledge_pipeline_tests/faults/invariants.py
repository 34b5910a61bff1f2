"""What must hold after any fault."""

import os
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

from knowledge_pipeline.api.admin.verify import verify
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.settings import Settings
from knowledge_pipeline_tests.installation import KP, PATIENCE_SECONDS, prose, rows

TEXT_STAGES = [stage.name for stage in STAGES.of_kind("text")]
BATCH = Settings.model_fields["embedding_batch_size"].default
CHUNKS = 2 * BATCH + 4


def edition(number, documents=3):
    """Files whose every chunk is new in each edition."""
    return {f"log{n}.md": prose(f"pump{n}x{number}", CHUNKS) for n in range(documents)}


def assert_whole(store):
    """Search shows all of one version of a name, or nothing of it."""
    query = "SELECT count(*) AS chunks, count(DISTINCT version) AS versions FROM current_chunks GROUP BY document_name"
    assert all(row == {"chunks": CHUNKS, "versions": 1} for row in rows(store, query))


def is_settled(library):
    return all(document.status not in ("pending", "processing") for document in library.documents())


def assert_recovered(store, library, files, embedding_server):
    assert {document.name: document.status for document in library.documents()} == dict.fromkeys(files, "ready")
    query = "SELECT document_name, array_agg(content ORDER BY chunk_index) AS chunks FROM current_chunks GROUP BY 1"
    assert {row["document_name"]: "\n\n".join(row["chunks"]) for row in rows(store, query)} == files
    asked_twice = sum(count > 1 for count in Counter(embedding_server.texts).values())
    assert asked_twice <= BATCH, "only the batch that was in flight may be encoded again"
    embedding_server.texts.clear()
    with waiting(store) as waiter:
        assert verify(waiter) == []


def await_stage(store, name, stage):
    """Return as soon as a name's newest version has got as far as `stage`."""
    query = "SELECT step, status FROM kp.document_states WHERE name = %s AND retired_at IS NULL ORDER BY version DESC"
    deadline = time.monotonic() + PATIENCE_SECONDS
    is_new = False
    with store.connect() as db:
        while time.monotonic() < deadline:
            row = db.execute(query, [name]).fetchone() or {"step": None, "status": None}
            is_new |= row["status"] in ("pending", "processing")
            if row["step"] in TEXT_STAGES[TEXT_STAGES.index(stage) :] or (is_new and row["status"] == "ready"):
                return
            time.sleep(0.001 if row["step"] else 0.01)
    raise AssertionError(f"{name} never reached {stage}")


@contextmanager
def ingesting(folder, **environment):
    """`kp ingest` in the background."""
    command = [KP, "ingest", str(folder), "--json"]
    with subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()
