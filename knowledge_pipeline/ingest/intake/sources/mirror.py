"""Holds deletions back when so many files disappear at once that a disk may be missing."""

from collections import defaultdict
from collections.abc import Sequence

from knowledge_pipeline.errors import ErrorCode, Fault
from knowledge_pipeline.ingest.intake.sources.listing import FollowedLocation, Removal
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.intake.seen import SeenFile

# An unmounted disk, a half-finished copy or a mistyped prefix looks just like a location whose files were removed.
MOST_DELETED_SHARE = 0.5
FEWEST_HELD = 5  # fewer are quickly restored, and are most of any small folder
FEWEST_HELD_IN_FOLDER = 2  # removing a folder's only file is an ordinary deletion


def removable(
    db: Db, followed: FollowedLocation, gone: list[SeenFile], has_files: bool
) -> tuple[list[SeenFile], Fault | None]:
    """Return the missing files whose removal can go ahead, and the reason if others wait for the user to confirm."""
    if followed.is_confirmed or not gone:
        return gone, None

    def hold(reason: str, code: ErrorCode = ErrorCode.DELETIONS_HELD) -> Fault:
        message = f"{followed.location} {reason}; if that is meant, {followed.confirmation}"
        return Fault(code, message, retryable=code is ErrorCode.UNREADABLE)

    names, total = (
        seen.lost(db, followed.library, followed.origin) if followed.removal is Removal.MIRRORED else (set(), 0)
    )
    lost = [file for file in gone if file.name in names]
    if len(lost) >= FEWEST_HELD and len(lost) > total * MOST_DELETED_SHARE:
        return [], hold(f"has lost the files of {len(lost)} of its {total} documents, so nothing was deleted")
    if not has_files and followed.removal is not Removal.ROUTINE:
        return [], hold("shows no file any more, so nothing was deleted", ErrorCode.UNREADABLE)
    emptied = (
        _emptied_folders(seen.present_names(db, followed.library, followed.origin), lost, followed.prefix)
        if lost
        else {}
    )
    held = {name for names in emptied.values() for name in names}
    waiting = held | seen.awaiting_new_name(db, followed.library, followed.origin)
    fault = hold(f"shows no file in {', '.join(list(emptied)[:3])} any more, so nothing there was deleted")
    return [file for file in gone if file.name not in waiting], fault if held else None


def _emptied_folders(present: Sequence[str], lost: Sequence[SeenFile], prefix: str) -> dict[str, list[str]]:
    """Return the lost names by the outermost folder that has no file left. An archive is one file."""

    def folders(name: str) -> list[str]:
        return [name[:at] for at in range(len(prefix.strip("/")) + 1, len(name)) if name[at] == "/"]

    filled = {folder for name in present for folder in folders(name)}
    below: dict[str, list[SeenFile]] = defaultdict(list)
    for file in lost:
        for folder in [folder for folder in folders(file.archive or file.name) if folder not in filled][:1]:
            below[folder].append(file)
    return {
        folder: [file.name for file in files]
        for folder, files in below.items()
        if len({file.archive or file.name for file in files}) >= FEWEST_HELD_IN_FOLDER
    }
