"""`pytest --quick` skips a test at the moment that it reaches for Dagster, a model, a browser or a slow program.

No test is marked, so a new one cannot forget its mark.
"""

import os
import signal
import sys
import threading

import pytest

SLOW_PACKAGES = {"dagster", "onnxruntime", "playwright", "torch", "transformers"}
SLOW_PROGRAMS = {"bash", "kp", "soffice"}  # `kp` may use any of those packages, and a script may call `kp`


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the tests that need Dagster, a model or a browser.")


def pytest_sessionstart(session):
    if session.config.getoption("quick"):
        signal.signal(signal.SIGUSR1, lambda *arguments: skip("a slow part in another thread"))
        sys.addaudithook(watch)


def watch(event, arguments):
    if event == "import" and (package := arguments[0].partition(".")[0]) in SLOW_PACKAGES:
        skip(package)
    if event == "subprocess.Popen" and (program := os.fsdecode(arguments[0]).rpartition("/")[2]) in SLOW_PROGRAMS:
        skip(program)


def skip(part):
    if threading.current_thread() is not threading.main_thread():  # the test may be waiting for this thread
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
    pytest.skip(f"--quick: needs {part}", allow_module_level=True)
