"""Opens an Office file, or says what it is instead: locked, misnamed or corrupt."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.errors import corrupt, locked, wrong_suffix
from knowledge_pipeline.parsing.office.legacy import as_ooxml
from knowledge_pipeline.parsing.office.ooxml.package import DAMAGE_ERRORS, Package, is_too_deep
from knowledge_pipeline.parsing.request import ParseRequest

SUFFIX_BY_ROOT = {"document": ".docx", "workbook": ".xlsx", "presentation": ".pptx"}


@contextmanager
def open_package(request: ParseRequest, suffix: str) -> Iterator[Package]:
    """Open a file as the format of `suffix`, or raise an error that says what it is instead."""
    try:
        with as_ooxml(request.path, suffix, request.limits) as path, _open_zip(path, suffix) as archive:
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise locked()
            package = Package(archive, request)
            _check_kind(package, suffix)
            yield package
    except (RecursionError, *DAMAGE_ERRORS) as error:
        if is_too_deep(error):
            reason = "has more levels of nesting than can be read; flatten its tables or groups of shapes"
            raise IngestError(ErrorCode.LIMIT_EXCEEDED, reason) from error
        raise corrupt("is corrupt or cut short") from error


def _open_zip(path: Path, suffix: str) -> zipfile.ZipFile:
    with path.open("rb") as file:
        head = file.read(2)
    if not head:
        raise IngestError(ErrorCode.EMPTY, "is empty: it has no bytes; save or download it again")
    if head != b"PK":
        raise IngestError(
            ErrorCode.CORRUPT, f"is corrupt, or not an Office file at all; open it and save it as {suffix}"
        )
    return zipfile.ZipFile(path)


def _check_kind(package: Package, suffix: str) -> None:
    actual = SUFFIX_BY_ROOT.get(package.root_name(package.main)) if package.main.endswith(".xml") else None
    if actual is None:
        reason = f"is corrupt, or a ZIP archive of another kind; open it and save it as {suffix}"
        raise IngestError(ErrorCode.CORRUPT, reason)
    if actual != suffix:
        raise wrong_suffix(actual)
