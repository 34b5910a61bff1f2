"""Has LibreOffice print an Office file to PDF."""

import json
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.office.legacy import as_ooxml
from knowledge_pipeline.parsing.office.libreoffice import convert, libreoffice
from knowledge_pipeline.settings import Limits

FILTERS = {".docx": "writer_pdf_Export", ".xlsx": "calc_pdf_Export", ".pptx": "impress_pdf_Export"}
# With hidden slides, page N of the preview is slide N.
EXPORT_OPTIONS = {"ExportHiddenSlides": True, "ExportFormFields": False}


def convert_to_pdf(path: Path, name: str, suffix: str, timeout: float) -> bytes:
    """Return the preview of the file at `path`. `suffix` is the first of its format: .docx, .xlsx or .pptx."""
    from knowledge_pipeline.parsing.office.preview.print_copy import write_print_copy

    if (program := libreoffice()) is None:
        raise _failure(name, "LibreOffice is not installed")
    options = {key: {"type": "boolean", "value": json.dumps(on)} for key, on in EXPORT_OPTIONS.items()}
    try:
        with tempfile.TemporaryDirectory(prefix="kp-preview-", ignore_cleanup_errors=True) as scratch:
            source = Path(scratch, "document" + suffix)
            with as_ooxml(path, suffix, Limits(parse_timeout_seconds=timeout)) as modern:
                write_print_copy(modern, source)
            status, pdf = convert(program, source, f"pdf:{FILTERS[suffix]}:{json.dumps(options)}", timeout)
            if status == 0 and pdf:
                return pdf.read_bytes()
    except IngestError as error:
        raise _failure(name, f"it {error.message}", error.retryable) from error
    except subprocess.TimeoutExpired:
        reason = f"LibreOffice took more than {timeout:g} seconds; raise KP_PREVIEW_TIMEOUT_SECONDS"
        raise _failure(name, reason, retryable=True) from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _failure(name, "it is corrupt") from error
    except OSError as error:
        raise _failure(name, error.strerror or type(error).__name__, retryable=True) from error
    if status != 0:
        raise _failure(name, f"LibreOffice stopped with status {status}", retryable=True)
    raise _failure(name, "LibreOffice cannot open it")


def _failure(name: str, reason: str, retryable: bool = False) -> IngestError:
    return IngestError(ErrorCode.PREVIEW_FAILED, f"{name} has no preview: {reason}", retryable)
