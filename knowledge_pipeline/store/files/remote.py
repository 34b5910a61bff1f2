"""Opens an fsspec URL, and reports its errors without its credentials."""

import os
import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError, missing_extra

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

S3_SCHEMES = ("s3", "s3a")
WEB_SCHEMES = ("http", "https")
# These schemes use our own subclass of fsspec's back end. Each value names both its module and its extra.
OWN_CLASSES = dict.fromkeys(("sftp", "ssh"), "sftp") | dict.fromkeys(("webdav", "webdavs", "dav", "davs"), "webdav")
SECRET_VARIABLE = re.compile("SECRET|KEY|TOKEN|PASSWORD|CONNECTION_STRING")
MIN_SECRET_LENGTH = 6  # shorter values are switches, and would match ordinary words
SECRET_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=\?)[^\s\"']+=[^\s\"']+")


def check_scheme(scheme: str) -> None:
    if scheme not in WEB_SCHEMES:
        _class_of(scheme)


def open_url(url: str) -> tuple["AbstractFileSystem", str]:
    """Return the file system, which caches no listing, and the path in it."""
    import fsspec

    scheme = fsspec.utils.get_protocol(url)
    found = _class_of(scheme)
    files, root = found.at(url) if scheme in OWN_CLASSES else fsspec.url_to_fs(url, use_listings_cache=False)
    return files, root.rstrip("/")


def _class_of(scheme: str) -> Any:
    import fsspec

    try:
        if scheme in OWN_CLASSES:
            return import_module(f"knowledge_pipeline.store.files.{OWN_CLASSES[scheme]}").FileSystem
        return fsspec.get_filesystem_class(scheme)
    except ValueError:
        raise UsageError(f"fsspec knows no {scheme}:// URLs; use a folder, or s3://, gs://, az:// or sftp://") from None
    except ImportError as error:
        if extra := "s3" if scheme in S3_SCHEMES else OWN_CLASSES.get(scheme):
            raise missing_extra(extra, "buckets" if extra == "s3" else "such servers").about(f"{scheme}://") from None
        raise IngestError(ErrorCode.MISSING_DEPENDENCY, f"{scheme}:// cannot be read yet: {error}") from None


def reason_of(error: Exception) -> str:
    """Return a client's error with secrets masked. Some clients quote the request, or the key that signed it."""
    reason = SECRET_IN_URL.sub("***", str(getattr(error, "strerror", None) or error)) or type(error).__name__
    for name, value in os.environ.items():
        if SECRET_VARIABLE.search(name.upper()) and len(value.strip()) >= MIN_SECRET_LENGTH:
            reason = reason.replace(value.strip(), "***")
    return reason
