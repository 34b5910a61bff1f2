"""Checks a file without parsing it: its name, its size, and whether its first bytes match its extension."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, path_of, printable
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.parsing.formats import Container, format_of, is_data_file, suffix_of
from knowledge_pipeline.settings import MB, Limits, Settings
from knowledge_pipeline.store.files.folders import OwnFiles

HEADER_BYTES = 32


@dataclass(frozen=True, slots=True)
class Signature:
    description: str
    pattern: bytes
    containers: tuple[Container, ...]


# Each pattern is long enough that no text begins with it by chance, as one might with `BM` or `%PDF`.
SIGNATURES = (
    Signature("a PDF", rb"%PDF-\d\.\d[ \t]*[\r\n%]", ("pdf",)),
    Signature("a ZIP or Office file", rb"PK\x03\x04", ("office", "zip")),
    Signature("an old or locked Office file", rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ("office", "ole")),
    Signature("a CHM file", rb"ITSF[\x02\x03]\x00\x00\x00", ("chm",)),
    Signature("a PNG image", rb"\x89PNG\r\n\x1a\n", ("image",)),
    Signature("a JPEG image", rb"\xff\xd8\xff", ("image",)),
    Signature("a GIF image", rb"GIF8[79]a.{0,6}[\x00-\x08]", ("image",)),
    Signature("a WebP image", rb"RIFF....WEBP", ("image",)),
    Signature("a HEIC image", rb"\x00\x00..ftyp(?:he[iv][cxms]|mif1|msf1)", ("image",)),
    Signature("a TIFF image", rb"II\*\x00|MM\x00\*", ("image",)),
    Signature("a BMP image", rb"BM....\x00{4}", ("image",)),
    Signature("a compressed archive", rb"\x1f\x8b\x08|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", ()),
)


def validate(upload: Upload, limits: Limits) -> None:
    """Raise the first reason to refuse a file, having read no more than its header."""
    check_name(upload.name, limits)
    declared = format_of(upload.name)
    check_size(upload.name, upload.size, limits)
    header = upload.read(HEADER_BYTES)
    for signature in SIGNATURES if declared.container else ():
        if declared.container not in signature.containers and re.match(signature.pattern, header, re.DOTALL):
            reason = f"is named as {declared.name} but is {signature.description}; give it the right suffix"
            raise IngestError(ErrorCode.TYPE_MISMATCH, f"{upload.name} {reason}")


def check_data_file(upload: Upload, takes_data_files: Callable[[], bool]) -> None:
    """Refuse a data file that was only found in a folder or an archive, unless its library takes all of them."""
    if not upload.is_named and is_data_file(upload.name) and not takes_data_files():
        suffix = suffix_of(upload.name)
        remedy = f"give it by itself, give its source --include '*{suffix}', or set include_data_files=true"
        reason = f"is left out, because {suffix} files may hold secrets; {remedy}"
        raise IngestError(ErrorCode.UNSUPPORTED, f"{printable(upload.name)} {reason}")


def check_source(upload: Upload, settings: Settings) -> None:
    """Refuse files that we wrote ourselves. They hold secrets, and other libraries' texts without their readers."""
    if upload.source and upload.source.startswith("file://") and OwnFiles(settings).holds(path_of(upload.source)):
        reason = "is part of the data folder or of an export, which are never read; copy it elsewhere if it is meant"
        raise IngestError(ErrorCode.UNREADABLE, f"{printable(upload.name)} {reason}")


def check_name(name: str, limits: Limits) -> None:
    if UNSTORABLE.search(name):
        raise IngestError(ErrorCode.BAD_NAME, f"the name {printable(name)} is not valid text; rename the file")
    if len(name) > limits.max_name_length:
        reason = f"has over {limits.max_name_length} characters; shorten it, or raise KP_MAX_NAME_LENGTH"
        raise IngestError(ErrorCode.BAD_NAME, f"the name {name[:60]}… {reason}")


def check_size(name: str, size: int, limits: Limits) -> None:
    if size == 0:
        raise IngestError(ErrorCode.EMPTY, f"{name} is empty")
    if size > limits.max_file_mb * MB:
        reason = f"is larger than {limits.max_file_mb} MB; split it, or raise KP_MAX_FILE_MB"
        raise IngestError(ErrorCode.TOO_LARGE, f"{name} {reason}")


def read_validated(upload: Upload, limits: Limits) -> bytes:
    validate(upload, limits)
    data = upload.read(limits.max_file_mb * MB + 1)
    check_size(upload.name, len(data), limits)  # it may have changed since it was listed
    return data
