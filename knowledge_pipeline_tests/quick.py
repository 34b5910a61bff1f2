"""`pytest --quick` skips a test at the moment that it reaches for Dagster, a model, a browser or a slow program.

No test is marked, so a new one cannot forget its mark.
"""

import os
import sys
import threading

import pytest

SLOW_PACKAGES = {"dagster", "onnxruntime", "playwright", "torch", "transformers"}
SLOW_PROGRAMS = {"bash", "kp", "soffice"}  # `kp` may use any of those packages, and a script may call `kp`

refused_in_threads = []


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the tests that need Dagster, a model or a browser.")


def pytest_sessionstart(session):
    if session.config.getoption("quick"):
        sys.addaudithook(watch)


def watch(event, arguments):
    if event == "import" and (package := arguments[0].partition(".")[0]) in SLOW_PACKAGES:
        skip(package)
    if event == "subprocess.Popen" and (program := os.fsdecode(arguments[0]).rpartition("/")[2]) in SLOW_PROGRAMS:
        skip(program)


def skip(part):
    if threading.current_thread() is threading.main_thread():
        pytest.skip(f"--quick: needs {part}", allow_module_level=True)
    refused_in_threads.append(part)
    raise ImportError(part)  # an ordinary error reaches the test that waits for this thread


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    refused_in_threads.clear()
    try:
        return (yield)
    finally:
        if refused_in_threads:
            skip(refused_in_threads[0])
