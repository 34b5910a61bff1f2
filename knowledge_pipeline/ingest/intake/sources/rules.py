"""What a source's options say of a file's path: whether it is taken, who may read it, and its tags."""

import re
from collections.abc import Callable, Sequence

from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.labels import check_metadata, group_names
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, normal_name
from knowledge_pipeline.store.sources import SourceOptions


class Rules:
    """Raises `UsageError` if an option is not valid. A path is relative to the source."""

    def __init__(self, options: SourceOptions) -> None:
        texts = (options.prefix, *options.include, *options.exclude, *options.readers, *options.folder_tags)
        if UNSTORABLE.search("".join(texts)):
            raise UsageError("a prefix or a pattern must be valid text")
        check_metadata(options.metadata)
        self._options = options
        self._is_included, self._is_excluded = _matcher(options.include or ("*",)), _matcher(options.exclude)
        named: dict[str, list[str]] = {}
        for rule in options.readers:
            pattern, _, groups = rule.rpartition("=")
            named.setdefault(pattern.strip(), []).append(groups)
        self._other_readers = group_names(named.pop("", [])) or None
        self._readers = [(_matcher([pattern]), group_names(groups)) for pattern, groups in reversed(named.items())]

    def selects(self, path: str) -> bool:
        return self._is_included(path) and not self._is_excluded(path)

    def readers(self, path: str) -> tuple[str, ...] | None:
        """The last pattern that matches decides, as in `.gitignore`. None leaves a document's readers as they are."""
        return next((groups for matches, groups in self._readers if matches(path)), self._other_readers)

    def tags(self, path: str) -> dict[str, str]:
        """An empty key in `folder_tags` skips that level of folders."""
        folders = zip(self._options.folder_tags, normal_name(path).split("/")[:-1], strict=False)
        return self._options.metadata | {key: folder for key, folder in folders if key}


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Letter case is ignored, so that `*.pdf` takes `SCAN.PDF` too."""
    from pathspec import GitIgnoreSpec

    def folded(text: str) -> str:
        return normal_name(text).lower()

    try:
        spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", folded(pattern)) for pattern in patterns)
    except ValueError as error:
        raise UsageError(f"a pattern is not valid: {error}") from None
    return lambda path: spec.match_file(folded(path))
