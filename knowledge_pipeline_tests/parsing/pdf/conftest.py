import pytest

from knowledge_pipeline_tests.parsing.pdf.sheets import Pdf


@pytest.fixture
def pdf(tmp_path):
    return Pdf(tmp_path)


@pytest.fixture(params=["pymupdf", "pdfplumber"])
def engine(request):
    return request.param
