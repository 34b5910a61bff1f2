"""`kp ingest --sync`: one mirrored sweep of a folder, which covers all that any ingest of it has stored."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from knowledge_pipeline.ingest.intake.folders import path_of
from knowledge_pipeline.ingest.intake.labels import group_names
from knowledge_pipeline.ingest.intake.names import normal_name, prefixed, printable
from knowledge_pipeline.ingest.intake.sources.local import GivenFolder
from knowledge_pipeline.ingest.intake.sources.rules import Rules
from knowledge_pipeline.ingest.intake.sources.sweep import Followed, Removal
from knowledge_pipeline.store import documents, seen
from knowledge_pipeline.store.artefacts import key_of
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.seen import SeenFile
from knowledge_pipeline.store.sources import SourceOptions


def follow_once(
    db: Db, library: LibraryRow, folder: Path, prefix: str, metadata: Mapping[str, str] | None, readers: Sequence[str]
) -> tuple[Followed, list[DocumentRow]]:
    """Return the folder as a place to sweep, with the documents that came from it.

    Its seen files are first made to agree with those documents. So the sweep admits again a file whose document has
    failed, was deleted or lacks the tags or readers, as any ingest does.
    """
    head, real_path = prefixed(prefix, ""), cache(os.path.realpath)
    origin = "sync:" + key_of("folder", Path(real_path(folder)).as_uri(), printable(head))
    groups = group_names(readers)
    listed = documents.listed(db, library.id)
    own = [each for each in listed if (root := _root(each, head)) and real_path(root) == real_path(folder)]
    known = seen.named(db, library.name, origin, [document.name for document in own])
    seen.forget_origin(db, library.name, origin, but=known)
    for document in own:
        before = known.get(document.name)
        is_finished = {document.text_state, document.visual_state} <= {"done", None}
        is_labelled = metadata in (None, document.metadata) and groups in ((), document.readers)
        sha = document.blob_sha if is_finished and is_labelled else None
        signature = before.signature if before and sha and before.sha == sha else ""
        if (file := SeenFile(document.name, signature, document.source, sha, readers=groups or None)) != before:
            seen.record(db, library.name, origin, file)
    place = GivenFolder(folder.absolute())
    rules = Rules(SourceOptions(readers=groups))
    return Followed(library.name, origin, place, Removal.MIRRORED, prefix, rules, metadata), own


def _root(document: DocumentRow, head: str) -> Path | None:
    """Return the folder whose ingest, under the prefix `head`, would give the document's file this name."""
    if not (document.source and document.source.startswith("file://") and document.name.startswith(head)):
        return None
    relative = document.name.removeprefix(head).split("/")
    parts = path_of(document.source).parts
    return Path(*parts[: -len(relative)]) if list(map(normal_name, parts[-len(relative) :])) == relative else None
