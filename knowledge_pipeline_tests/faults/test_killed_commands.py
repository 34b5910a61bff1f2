import random
import signal
import time

import dagster as dg
import pytest

from knowledge_pipeline_tests.faults.invariants import (
    TEXT_STAGES,
    assert_recovered,
    assert_whole,
    await_stage,
    edition,
    ingesting,
)
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, prose, write

pytestmark = pytest.mark.slow


def test_the_same_command_finishes_what_a_killed_one_began(
    store, quick_library, embedding_server, instance, tmp_path, request
):
    chance = random.Random(7)
    stages = chance.sample(TEXT_STAGES, len(TEXT_STAGES))
    for number in range(request.config.getoption("kills") * 3 // 5):
        files = edition(number)
        folder = write(tmp_path / "in", files)
        with ingesting(folder) as process:
            await_stage(store, chance.choice(list(files)[:-1]), stages[number % len(stages)])
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert_whole(store)

        quick_library.ingest(folder)
        assert_recovered(store, quick_library, files, embedding_server)
        assert [run.status for run in instance.get_runs(limit=2)] == [
            dg.DagsterRunStatus.SUCCESS,
            dg.DagsterRunStatus.FAILURE,
        ]


def test_ctrl_c_stops_at_once_and_leaves_nothing_processing(store, quick_library, embedding_server, instance, tmp_path):
    files = edition(0)
    folder = write(tmp_path / "in", files)
    embedding_server.stall()
    with ingesting(folder) as process:
        assert embedding_server.stalled.wait(PATIENCE_SECONDS)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=PATIENCE_SECONDS)
    assert (process.returncode, "Traceback" in stderr) == (130, False), stderr
    assert {document.status for document in quick_library.documents()} == {"pending"}
    assert [run.is_finished for run in instance.get_runs()] == [True]

    embedding_server.resume()
    quick_library.ingest(folder)
    assert_recovered(store, quick_library, files, embedding_server)


def test_a_document_that_keeps_killing_runs_fails_and_its_neighbours_do_not(
    store, quick_library, embedding_server, tmp_path
):
    folder = write(tmp_path / "in", {"a.md": prose("pump"), "b.md": prose("poison"), "c.md": prose("tank")})

    def kill_on_poison(vectors):
        if "poison" in embedding_server.texts[-1]:
            process.kill()
            process.wait()
        return vectors

    embedding_server.rewrite = kill_on_poison
    for _ in range(3):
        with ingesting(folder) as process:
            assert process.wait(PATIENCE_SECONDS) == -signal.SIGKILL
    embedding_server.rewrite = lambda vectors: vectors

    results = quick_library.ingest(folder)
    assert [(r.status, r.error and r.error.code) for r in results] == [
        ("skipped", None),
        ("failed", "run_killed"),
        ("ready", None),
    ]
    assert [result.status for result in quick_library.ingest(folder / "b.md")] == ["ready"]
