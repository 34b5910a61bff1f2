"""Runs headless LibreOffice on one file, in a folder and a profile of its own, with macros and links off."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

PROGRAMS = ("soffice", "libreoffice", "/Applications/LibreOffice.app/Contents/MacOS/soffice")
INSTALL = "apt install libreoffice-writer libreoffice-calc libreoffice-impress"
PROFILE_SETTINGS = (
    ("Common/Security/Scripting", "DisableMacrosExecution", "true"),
    ("Common/Security/Scripting", "BlockUntrustedRefererLinks", "true"),
    # Never update links. The two programs number that choice differently, in these files of LibreOffice's source:
    ("Writer/Content/Update", "Link", "0"),  # sw/inc/linkenum.hxx has NEVER, MANUAL, AUTOMATIC
    ("Calc/Content/Update", "Link", "1"),  # sc/inc/global.hxx has LM_ALWAYS, LM_NEVER, LM_ON_DEMAND
    ("Common/Misc", "CrashReport", "false"),
    ("Calc/Formula/Load", "ODFRecalcMode", "1"),
    ("Calc/Formula/Load", "OOXMLRecalcMode", "1"),  # never, so that the page shows the saved results
)
# The only variables that LibreOffice is given. The others may hold keys and passwords.
PASSED_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "FONTCONFIG_FILE", "FONTCONFIG_PATH", "XDG_CACHE_HOME")


def libreoffice() -> Path | None:
    return next((Path(found) for found in map(shutil.which, PROGRAMS) if found), None)


def convert(program: Path, source: Path, target: str, timeout: float) -> tuple[int, Path | None]:
    """Convert a file that is alone in its folder. Return the exit status, and the new file if there is one.

    `target` is a suffix with no dot, then optionally a filter and its options, as `--convert-to` takes them.
    """
    profile, folder = source.with_name("profile"), source.with_name("converted")
    _write_profile(profile)
    flags = (f"-env:UserInstallation={profile.as_uri()}", "--headless", "--norestore", "--nolockcheck")
    status = _run(
        [str(program), *flags, "--convert-to", target, "--outdir", str(folder), str(source)], source.parent, timeout
    )
    # LibreOffice reports a file that it cannot load only by writing nothing.
    return status, next(folder.glob(f"*.{target.partition(':')[0]}"), None)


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
