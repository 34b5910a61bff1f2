"""What users are told about pages that could not be read."""

from collections.abc import Mapping

from knowledge_pipeline.document import PARTIAL, Note, ParsedDocument
from knowledge_pipeline.errors import ErrorCode, IngestError

PAGES_NAMED = 10


def unreadable_pages(faults: Mapping[int, str], parsed: ParsedDocument) -> tuple[Note, ...]:
    """A note on the pages in `faults`, each with its cause. If nothing else was read, the file is refused."""
    if not faults:
        return ()
    numbers = ", ".join(map(str, list(faults)[:PAGES_NAMED]))
    more = f" and {len(faults) - PAGES_NAMED} more" if len(faults) > PAGES_NAMED else ""
    causes = "; ".join(dict.fromkeys(faults.values()))
    what = f"{'pages' if len(faults) > 1 else 'page'} {numbers}{more} could not be read in full ({causes})"
    if not parsed.scan_pages and not any(parsed.blocks()):
        raise IngestError(ErrorCode.CORRUPT, f"is corrupt: {what}; save or download it again")
    return (Note(PARTIAL, what),)
