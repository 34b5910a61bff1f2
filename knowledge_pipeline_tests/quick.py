"""`pytest --quick` skips a test at the moment that it reaches for Dagster, a model, a browser or a slow program.

No test is marked, so a new one cannot forget its mark.
"""

import os
import signal
import sys
import threading

import pytest

SLOW_PACKAGES = {"dagster", "onnxruntime", "openvino", "playwright", "torch", "transformers"}
SLOW_PROGRAMS = {"bash", "kp", "redis-server", "soffice", "weed"}  # `kp`, or a script, may use those packages


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the tests that need Dagster, a model or a browser.")


def pytest_sessionstart(session):
    if session.config.getoption("quick"):
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        sys.addaudithook(watch)


def watch(event, arguments):
    if event == "import" and (package := arguments[0].partition(".")[0]) in SLOW_PACKAGES:
        skip(package)
    if event == "subprocess.Popen" and (program := os.fsdecode(arguments[0]).rpartition("/")[2]) in SLOW_PROGRAMS:
        skip(program)


def skip(part):
    if threading.current_thread() is threading.main_thread():
        pytest.skip(f"--quick: needs {part}", allow_module_level=True)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)  # the test may be waiting for this thread
    raise ImportError(part)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call():
    """Let another thread skip the test only while its body runs, and not while pytest reports on it."""

    def skip_once(*arguments):
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        skip("a slow part in another thread")

    before = signal.signal(signal.SIGUSR1, skip_once)
    try:
        return (yield)
    finally:
        signal.signal(signal.SIGUSR1, before)
