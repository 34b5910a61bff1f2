import os

import pytest

pytest.register_assert_rewrite("knowledge_pipeline_tests.faults.invariants")

pytest_plugins = [
    "knowledge_pipeline_tests.installation",
    "knowledge_pipeline_tests.embedding_servers",
    "knowledge_pipeline_tests.llm_servers",
    "knowledge_pipeline_tests.plugin_packages",
    "knowledge_pipeline_tests.quick",
    "knowledge_pipeline_tests.server.service",
]

# The developer's own store, LLM or bucket must never be reached from a test.
for name in [name for name in os.environ if name.startswith(("KP_", "DAGSTER_")) and name != "KP_PG_BIN"]:
    del os.environ[name]

# These spend minutes waiting for Dagster's daemon, so they start first and the others run meanwhile.
WAITING = ("test_under_kp_up.py", "test_workers.py", "test_inspector.py", "test_killed_waves.py", "test_deploying.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in WAITING)


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=4, help="How many processes the fault tests kill; 50 in a long run.")
    parser.addoption("--histories", type=int, default=8, help="How many random histories the test of labels tries.")
