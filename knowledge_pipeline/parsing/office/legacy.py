"""Has LibreOffice convert old Office, RTF and OpenDocument files to the OOXML that the parsers read."""

import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.errors import check_unpacked, corrupt, locked, wrong_suffix
from knowledge_pipeline.parsing.office.libreoffice import INSTALL, convert, libreoffice
from knowledge_pipeline.settings import Limits

OLE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")
ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
HEAD_BYTES = 2_048
# A file's real format shows in the name of an OLE stream, or in its first bytes.
STREAMS = {"WordDocument": ".doc", "Workbook": ".xls", "Book": ".xls", "PowerPoint Document": ".ppt"}
SIGNATURES = {
    b"{\\rtf": ".rtf",
    b"application/vnd.oasis.opendocument.text": ".odt",
    b"application/vnd.oasis.opendocument.spreadsheet": ".ods",
    b"application/vnd.oasis.opendocument.presentation": ".odp",
    b'progid="Excel.Sheet"': ".xls",
    b"urn:schemas-microsoft-com:office:spreadsheet": ".xls",
    b'progid="Word.Document"': ".doc",
}
OOXML_SUFFIXES = {
    **dict.fromkeys((".doc", ".rtf", ".odt"), ".docx"),
    **dict.fromkeys((".xls", ".xlsb", ".ods"), ".xlsx"),
    **dict.fromkeys((".ppt", ".odp"), ".pptx"),
}


@contextmanager
def as_ooxml(path: Path, suffix: str, limits: Limits) -> Iterator[Path]:
    """Yield the file itself or, if its content is of an older or other format, a copy in the format of `suffix`."""
    actual = _other_format(path, limits)
    if actual is None:
        yield path
        return
    if OOXML_SUFFIXES[actual] != suffix:
        raise wrong_suffix(actual)
    if (program := libreoffice()) is None:
        reason = f"is a {actual} file, which needs LibreOffice; run `{INSTALL}`, or save it as {suffix}"
        raise IngestError(ErrorCode.MISSING_DEPENDENCY, reason, retryable=True)
    with tempfile.TemporaryDirectory(prefix="kp-convert-", ignore_cleanup_errors=True) as folder:
        source = shutil.copyfile(path, Path(folder, "document" + actual))
        try:
            status, converted = convert(program, source, suffix[1:], limits.parse_timeout_seconds)
        except subprocess.TimeoutExpired:
            raise IngestError(ErrorCode.LIMIT_EXCEEDED, f"took too long to convert; save it as {suffix}") from None
        if status != 0:
            raise IngestError(ErrorCode.PARSER_CRASHED, f"stopped LibreOffice (status {status}); save it as {suffix}")
        if converted is None:
            raise locked() if _is_encrypted(path) else corrupt("is corrupt or cut short")
        yield converted


def _other_format(path: Path, limits: Limits) -> str | None:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(OLE_SIGNATURE):
        return _ole_format(path)
    if head.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(limits, sum(m.file_size for m in archive.infolist()))
            names = archive.namelist()
            if "mimetype" not in names:
                return ".xlsb" if "xl/workbook.bin" in names else None
            manifest = archive.read("META-INF/manifest.xml") if "META-INF/manifest.xml" in names else b""
            if b"encryption-data" in manifest:
                raise locked()
            head = archive.read("mimetype")
    return next((suffix for opening, suffix in SIGNATURES.items() if opening in head), None)


def _ole_format(path: Path) -> str:
    import olefile

    # Office wraps a locked file of a new format in the container of its old ones.
    if ENCRYPTED_STREAM in path.read_bytes():
        raise locked()
    with suppress(OSError, ValueError), olefile.OleFileIO(str(path), raise_defects=olefile.DEFECT_FATAL) as container:
        for stream, suffix in STREAMS.items():
            # LibreOffice would read what is left of a file that is cut short as plain text.
            if container.exists(stream) and len(container.openstream(stream).read()) == container.get_size(stream):
                return suffix
    raise corrupt("is corrupt or cut short")


def _is_encrypted(path: Path) -> bool:
    import msoffcrypto

    with suppress(Exception), path.open("rb") as file:  # it raises errors of many types for a damaged file
        return bool(msoffcrypto.OfficeFile(file).is_encrypted())
    return False
