"""Opens an fsspec URL, and reports its errors without its credentials."""

import os
import re
from typing import TYPE_CHECKING

from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError, missing_extra

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

S3_SCHEMES = ("s3", "s3a")
SECRET_VARIABLE = re.compile("SECRET|KEY|TOKEN|PASSWORD|CONNECTION_STRING")
MIN_SECRET_LENGTH = 6  # shorter values are switches, and would match ordinary words
SECRET_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=\?)[^\s\"']+=[^\s\"']+")


def check_scheme(scheme: str) -> None:
    import fsspec

    try:
        fsspec.get_filesystem_class(scheme)
    except ValueError:
        raise UsageError(f"fsspec knows no {scheme}:// URLs; use a folder, or s3://, gs://, az:// or sftp://") from None
    except ImportError as error:
        if scheme in S3_SCHEMES:
            raise missing_extra("s3", "buckets").about(f"{scheme}://") from None
        raise IngestError(ErrorCode.MISSING_DEPENDENCY, f"{scheme}:// cannot be read yet: {error}") from None


def open_url(url: str) -> tuple["AbstractFileSystem", str]:
    """Return the file system, which caches no listing, and the path in it."""
    import fsspec

    check_scheme(fsspec.utils.get_protocol(url))
    files, root = fsspec.url_to_fs(url, use_listings_cache=False)
    return files, root.rstrip("/")


def reason_of(error: Exception) -> str:
    """Return a client's error with secrets masked. Some clients quote the request, or the key that signed it."""
    reason = SECRET_IN_URL.sub("***", str(getattr(error, "strerror", None) or error)) or type(error).__name__
    for name, value in os.environ.items():
        if SECRET_VARIABLE.search(name.upper()) and len(value.strip()) >= MIN_SECRET_LENGTH:
            reason = reason.replace(value.strip(), "***")
    return reason
