"""Opens a PDF file, or says why it cannot be opened."""

from pathlib import Path

import pymupdf

from knowledge_pipeline.errors import ErrorCode, IngestError

# MuPDF writes to stdout, where `--json` allows nothing but results.
pymupdf.TOOLS.mupdf_display_errors(False)
pymupdf.TOOLS.mupdf_display_warnings(False)
pymupdf.no_recommend_layout()


def open_pdf(path: Path) -> pymupdf.Document:
    pdf = pymupdf.open(path, filetype="pdf")
    if pdf.needs_pass:
        pdf.close()
        raise IngestError(ErrorCode.PASSWORD, "needs a password; save an unlocked copy and ingest that")
    return pdf
