"""Runs headless LibreOffice on one document, in a folder and a profile of its own."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from knowledge_pipeline.errors import ErrorCode, IngestError

PROGRAMS = ("soffice", "libreoffice", "/Applications/LibreOffice.app/Contents/MacOS/soffice")
FILTERS = {".docx": "writer_pdf_Export", ".xlsx": "calc_pdf_Export", ".pptx": "impress_pdf_Export"}
# With hidden slides, page N of the preview is slide N.
EXPORT_OPTIONS = {"ExportHiddenSlides": True, "ExportFormFields": False}
PROFILE_SETTINGS = (
    ("Common/Security/Scripting", "DisableMacrosExecution", "true"),
    ("Common/Security/Scripting", "BlockUntrustedRefererLinks", "true"),
    # Never update links. The two programs number that choice differently, in these files of LibreOffice's source:
    ("Writer/Content/Update", "Link", "0"),  # sw/inc/linkenum.hxx has NEVER, MANUAL, AUTOMATIC
    ("Calc/Content/Update", "Link", "1"),  # sc/inc/global.hxx has LM_ALWAYS, LM_NEVER, LM_ON_DEMAND
    ("Common/Misc", "CrashReport", "false"),
    ("Calc/Formula/Load", "OOXMLRecalcMode", "1"),  # never, so that the page shows the saved results
)
# The only variables that LibreOffice is given. The others may hold keys and passwords.
PASSED_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "FONTCONFIG_FILE", "FONTCONFIG_PATH", "XDG_CACHE_HOME")


def libreoffice() -> Path | None:
    return next((Path(found) for found in map(shutil.which, PROGRAMS) if found), None)


def convert_to_pdf(path: Path, name: str, timeout: float) -> bytes:
    """Return the preview of the file at `path`, whose format `name` declares."""
    from knowledge_pipeline.parsing.office.preview.print_copy import write_print_copy

    program, suffix = libreoffice(), Path(name).suffix.lower()
    if program is None:
        raise _failure(name, "LibreOffice is not installed")
    if suffix not in FILTERS:
        raise _failure(name, f"only {', '.join(FILTERS)} files are converted")
    try:
        with tempfile.TemporaryDirectory(prefix="kp-preview-", ignore_cleanup_errors=True) as scratch:
            source = Path(scratch, "document" + suffix)
            write_print_copy(path, source)
            status = _run(_command(program, source), source.parent, timeout)
            if status != 0:
                raise _failure(name, f"LibreOffice stopped with status {status}", retryable=True)
            # It reports a file that it cannot load only by writing nothing.
            if not source.with_suffix(".pdf").exists():
                raise _failure(name, "LibreOffice cannot open it")
            return source.with_suffix(".pdf").read_bytes()
    except subprocess.TimeoutExpired:
        reason = f"LibreOffice took more than {timeout:g} seconds; raise KP_PREVIEW_TIMEOUT_SECONDS"
        raise _failure(name, reason, retryable=True) from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _failure(name, "it is corrupt") from error
    except OSError as error:
        raise _failure(name, error.strerror or type(error).__name__, retryable=True) from error


def _failure(name: str, reason: str, retryable: bool = False) -> IngestError:
    return IngestError(ErrorCode.PREVIEW_FAILED, f"{name} has no preview: {reason}", retryable)


def _command(program: Path, source: Path) -> list[str]:
    profile = source.with_name("profile")
    _write_profile(profile)
    options = {key: {"type": "boolean", "value": json.dumps(on)} for key, on in EXPORT_OPTIONS.items()}
    target = f"pdf:{FILTERS[source.suffix]}:{json.dumps(options)}"
    flags = (f"-env:UserInstallation={profile.as_uri()}", "--headless", "--norestore", "--nolockcheck")
    return [str(program), *flags, "--convert-to", target, "--outdir", str(source.parent), str(source)]


def _write_profile(profile: Path) -> None:
    items = "".join(
        f'<item oor:path="/org.openoffice.Office.{group}"><prop oor:name="{key}"><value>{value}</value></prop></item>'
        for group, key, value in PROFILE_SETTINGS
    )
    (profile / "user").mkdir(parents=True)
    settings = f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>'
    (profile / "user" / "registrymodifications.xcu").write_text(settings, encoding="utf-8")


def _run(command: list[str], folder: Path, timeout: float) -> int:
    environment = {key: os.environ[key] for key in PASSED_VARIABLES if key in os.environ} | {"TMPDIR": str(folder)}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    ) as process:
        try:
            return process.wait(timeout)
        finally:
            # `soffice` is only a launcher; its children do the work.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
