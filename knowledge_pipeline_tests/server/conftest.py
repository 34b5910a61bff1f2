import pytest

from knowledge_pipeline_tests.server.service import serving


@pytest.fixture
def service(store, quick_library):
    with serving(store) as service:
        yield service
