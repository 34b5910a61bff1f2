"""What users are told about pages that could not be read."""

from collections.abc import Mapping

from knowledge_pipeline.document import PARTIAL, Note, ParsedDocument
from knowledge_pipeline.parsing.errors import corrupt, some_of


def unreadable_pages(faults: Mapping[int, str], parsed: ParsedDocument) -> tuple[Note, ...]:
    """A note on the pages in `faults`, each with its cause. If nothing else was read, the file is refused."""
    if not faults:
        return ()
    causes = "; ".join(dict.fromkeys(faults.values()))
    what = f"{'pages' if len(faults) > 1 else 'page'} {some_of(faults)} could not be read in full ({causes})"
    if not parsed.scan_pages and not any(parsed.blocks()):
        raise corrupt(f"is corrupt: {what}")
    return (Note(PARTIAL, what),)
