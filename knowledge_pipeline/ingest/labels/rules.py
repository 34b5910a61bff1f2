"""Applies a source's options to a file: whether it is ingested, who may read it, and which tags it gets."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, archive_of, normal_name, path_of, prefixed
from knowledge_pipeline.ingest.labels.requests import requested_labels
from knowledge_pipeline.store.catalog.labels import Labels, narrowed
from knowledge_pipeline.store.intake.sources import SourceOptions, SourceRow

WINDOWS_SLASH = re.compile(r"\\(?=\w|$)")
BRACKETED_NAME = re.compile(r"(^|/)\[[^\]-]{2,}\](/|$)")  # `[Board]/` is a folder, not any of five letters


class Rules:
    """A source's options, compiled. Invalid ones raise `UsageError`. Paths are relative to the source's `url`."""

    def __init__(self, options: SourceOptions, url: str = "") -> None:
        texts = (options.prefix, *options.include, *options.exclude, *options.readers, *options.folder_tags)
        if UNSTORABLE.search("".join(texts)):
            raise UsageError("a prefix or a pattern must be valid text")
        self._options, self._tags = options, requested_labels(options.metadata, None).tags
        prefixes = (options.prefix, _location(url))
        self._is_included = _matcher(options.include or ("*",), prefixes)
        self.excludes = _matcher(options.exclude, prefixes)
        self._includes = [_matcher((each,), prefixes) for each in options.include]
        named: dict[str, list[str]] = {}
        for rule in options.readers:
            named.setdefault(pattern_of(rule), []).append(rule.rpartition("=")[2])
        self._readers = {pattern: requested_labels(None, groups, "rule") for pattern, groups in named.items()}
        # Each readers rule is matched by itself, so a leading `!` is part of a name and not a negation.
        self._matchers = {each: _matcher((re.sub("^!", r"\\!", each),), prefixes) for each in reversed(named) if each}

    def selects(self, path: str) -> bool:
        return self._is_included(path) and not self.excludes(path)

    def names(self, path: str) -> bool:
        """Tell whether an include pattern names a file's suffix, as `*.yaml` does, and `config/` or `*` does not."""
        return any(matches(path) and not matches(f"{path}.other") for matches in self._includes)

    def deciding_pattern(self, path: str) -> str:
        """Return the last pattern that matches, as `.gitignore` does, or else the empty pattern of a bare group."""
        return next((pattern for pattern, matches in self._matchers.items() if matches(path)), "")

    def labels(self, path: str) -> Labels:
        """Return the readers and tags of a path. An empty key in `folder_tags` skips that level of folders."""
        folders = zip(self._options.folder_tags, normal_name(path).split("/")[:-1], strict=False)
        tags = {**self._tags, **{key: folder for key, folder in folders if key}}
        return replace(self._readers.get(self.deciding_pattern(path), Labels()), tags=tags)


def pattern_of(rule: str) -> str:
    return rule.rpartition("=")[0].strip()


def check_new_prefix(old: SourceOptions, new: SourceOptions) -> None:
    """Refuse a new prefix while a pattern begins with the old one, since that pattern would silently match nothing."""
    before, after = ({*each.include, *each.exclude, *map(pattern_of, each.readers)} for each in (old, new))
    if old.prefix and old.prefix != new.prefix.strip("/"):
        for pattern in sorted(before & after):
            if set(_gitignore_lines(pattern, [old.prefix])) != set(_gitignore_lines(pattern, [])):
                raise UsageError(
                    f"the pattern {pattern} begins with the prefix {old.prefix}; give it anew without that"
                )


def rule_labels(sources: Sequence[SourceRow], uri: str | None, name: str) -> Labels | None:
    """Return the labels that rules give the document `name` from the file `uri`, or None if no source covers the file.

    Rules go by location, so they apply however the file came in. A link gets no reader that its target lacks.
    """
    if uri is None:
        return None
    spelt, real = (_by_location(sources, uri, name, locate) for locate in (_location, _real_location))
    if spelt and real and real.readers is not None:
        return replace(real, tags=spelt.tags, readers=narrowed(real.readers, spelt.readers))
    return spelt or real


def updated_rule_labels(ruled: Labels | None, before: Labels) -> Labels:
    """Replace `before` with `ruled`, but keep the readers if no rule gives any. Removing a rule opens nothing."""
    return before if ruled is None else replace(ruled.over(before), tags=ruled.tags)


def _by_location(sources: Sequence[SourceRow], uri: str, name: str, locate: Callable[[str], str]) -> Labels | None:
    """Apply the source that covers the file. Of several, prefer the one that named it, and then the innermost."""
    file = locate(uri) + name.removeprefix(archive_of(name, uri) or name)
    roots = ((source, locate(source.url).rstrip("/") + "/") for source in sources)
    covering = [(source, file.removeprefix(root)) for source, root in roots if file.startswith(root)]
    if not covering:
        return None
    source, path = min(covering, key=lambda each: (prefixed(each[0].options.prefix, each[1]) != name, len(each[1])))
    return Rules(source.options, source.url).labels(path)


def _location(uri: str) -> str:
    return str(path_of(uri)) if uri.startswith("file://") else uri


def _real_location(uri: str) -> str:
    return str(Path(os.path.realpath(path_of(uri)))) if uri.startswith("file://") else uri


@lru_cache(maxsize=4_096)
def _matcher(patterns: tuple[str, ...], prefixes: tuple[str, ...]) -> Callable[[str], bool]:
    """Compile patterns to a test that ignores letter case, so that `*.pdf` matches `SCAN.PDF` too."""
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(line for pattern in patterns for line in _gitignore_lines(pattern, prefixes))
    except ValueError as error:
        raise UsageError(f"a pattern is not valid: {error}") from None
    return lambda path: spec.match_file(_folded(path))


def _gitignore_lines(given: str, prefixes: Sequence[str]) -> Iterator[str]:
    """Yield a `.gitignore` line for each thing that a pattern may mean.

    People paste a folder's name as it is, brackets and all. They also paste it from a document's name or a full path,
    which begin with one of the `prefixes`.
    """
    negation, pattern = ("!", given[1:]) if given.startswith("!") else ("", given)
    pattern = re.sub(r"^\./", "/", WINDOWS_SLASH.sub("/", _folded(pattern)))
    starts = [_folded(prefix).strip("/") + "/" for prefix in prefixes if prefix]
    below = [pattern.lstrip("/").removeprefix(start) for start in starts if pattern.lstrip("/").startswith(start)]
    for each in (pattern, *(f"/{rest or '*'}" for rest in below)):
        yield negation + re.sub(r"(?<!\\)[\[\]]|^#", r"\\\g<0>", each)
        if not BRACKETED_NAME.search(each):
            yield negation + each


def _folded(text: str) -> str:
    return normal_name(text).lower()
