import os

import pytest

pytest.register_assert_rewrite("knowledge_pipeline_tests.faults.invariants")

pytest_plugins = [
    "knowledge_pipeline_tests.installation",
    "knowledge_pipeline_tests.embedding_servers",
    "knowledge_pipeline_tests.llm_servers",
    "knowledge_pipeline_tests.plugin_packages",
    "knowledge_pipeline_tests.server.service",
]

# The developer's own store, LLM or bucket must never be reached from a test.
for name in [name for name in os.environ if name.startswith(("KP_", "DAGSTER_")) and name != "KP_PG_BIN"]:
    del os.environ[name]

# These spend minutes waiting for Dagster's daemon, so they start first and the others run meanwhile.
WAITING = ("test_under_kp_up.py", "test_workers.py", "test_inspector.py", "test_killed_waves.py", "test_deploying.py")
# A test is marked `slow` if it is in one of these folders or uses one of these fixtures. Mark any other by hand.
SLOW_FOLDERS = {"defs", "embedding", "hosting"}
SLOW_FIXTURES = {"headless_visual_model", "instance", "page", "real_llm", "s3"}


@pytest.hookimpl(tryfirst=True)  # this must run before `-m` selects the tests
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if item.path.parent.name in SLOW_FOLDERS or SLOW_FIXTURES.difference(parameters).intersection(
            item.fixturenames
        ):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: item.path.name not in WAITING)


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=4, help="How many processes the fault tests kill; 50 in a long run.")
    parser.addoption("--histories", type=int, default=8, help="How many random histories the test of labels tries.")
