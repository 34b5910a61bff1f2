import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.worker import ParseWorker
from knowledge_pipeline.settings import Limits
from knowledge_pipeline_tests.installation import prose, put, with_settings


def parse_in(worker, name, request):
    return worker.call(name, request.limits, partial(parse_file, name, request))


@pytest.fixture
def worker(tmp_path):
    """Whatever the test does to it, it must parse the next document."""
    worker = ParseWorker()
    yield worker
    (tmp_path / "next").write_text("The next document.")
    assert next(parse_in(worker, "next.txt", ParseRequest(tmp_path / "next")).blocks()).text == "The next document."
    worker.stop()


@pytest.fixture
def endless(tmp_path):
    """A file whose reading never returns."""
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def test_a_parser_that_hangs_is_stopped(worker, endless):
    with pytest.raises(IngestError, match=r"slow\.txt took over 0\.5 s") as failure:
        parse_in(worker, "slow.txt", ParseRequest(endless, Limits(parse_timeout_seconds=0.5)))
    assert not failure.value.retryable


@pytest.mark.parametrize(("cause", "retryable"), [(signal.SIGSEGV, False), (signal.SIGKILL, True)])
def test_a_crash_is_the_documents_fault_but_a_kill_is_not(worker, endless, cause, retryable):
    others = set(psutil.Process().children())
    with ThreadPoolExecutor() as pool:
        parse = pool.submit(parse_in, worker, "a.txt", ParseRequest(endless))
        with endless.open("w"):  # opens once the parser is reading
            (set(psutil.Process().children()) - others).pop().send_signal(cause)
            assert (parse.exception().code, parse.exception().retryable) == ("parser_crashed", retryable)


def test_a_parser_that_eats_memory_fails_only_its_own_document(quick_library, monkeypatch):
    store = with_settings(monkeypatch, KP_PARSE_MEMORY_MB=150)
    put(store, {"a.md": prose("pump")})
    put(store, {"b.txt": "word\n\n" * 5_000_000, "c.md": prose("tank")})
    assert [(d.status, d.error and d.error.code) for d in quick_library.documents()] == [
        ("ready", None),
        ("failed", "limit_exceeded"),
        ("ready", None),
    ]
