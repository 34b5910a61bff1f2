"""Parses YAML like JSON, with PyYAML. Tags are never executed, and values stay as they are written."""

import re
from bisect import bisect_left
from collections import defaultdict
from typing import Any

from knowledge_pipeline.document import Block, BlockKind, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text, storable
from knowledge_pipeline.parsing.errors import CellCount, check_limit
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.json_blocks import value_blocks
from knowledge_pipeline.parsing.text.json_values import FENCE, NESTING, JsonObject, Value

COMMENT = re.compile(r"(?<!\S)#+(.*)")
MERGE = "tag:yaml.org,2002:merge"
MAX_GROWTH = 20  # aliases may expand a file to this many times its length


def parse_yaml(request: ParseRequest) -> ParsedDocument:
    import yaml

    text = FENCE.sub("", storable(normalize_text(request.text())))
    try:
        reader = _Reader(request, text)
        values = [reader.value(root, 0) for root in yaml.compose_all(text, yaml.SafeLoader)]
    except (yaml.YAMLError, RecursionError, _ExpandsError) as error:  # usually a template, which is still worth reading
        mark = getattr(error, "problem_mark", None)
        cause = f"it is not valid YAML at line {mark.line + 1}" if mark else "its values cannot be listed"
        parts = (Block(BlockKind.CODE, part.strip("\n")) for part in re.split(r"\n\n+(?=\S)", text))
        return ParsedDocument((Page(1, tuple(parts)),), notes=(Note("read_as_text", f"it is read as text: {cause}"),))
    cells = CellCount(request.limits)
    blocks = [block for value in values for block in value_blocks(value, cells)]
    rest = Block(BlockKind.PARAGRAPH, "\n".join(text for texts in reader.comments.values() for text in texts[::-1]))
    return ParsedDocument((Page(1, (rest, *blocks)),))


class _ExpandsError(Exception):
    """Aliases expand the file too much, or refer to themselves."""


class _Reader:
    """Converts YAML nodes to JSON values, each with its comments.

    `comments` maps the end of a value to its unused comments, last first.
    """

    def __init__(self, request: ParseRequest, text: str) -> None:
        import yaml

        self._limits, self._room = request.limits, MAX_GROWTH * len(text) + 100_000
        self.comments: dict[int, list[str]] = defaultdict(list)
        if "#" not in text:
            return
        values: list[tuple[int, int]] = []
        found: list[re.Match[str]] = []
        reached, is_key = 0, False
        for token in yaml.scan(text, yaml.SafeLoader):
            found += COMMENT.finditer(text, reached, token.start_mark.index)
            reached = max(reached, token.end_mark.index)
            if isinstance(token, yaml.ScalarToken) and not is_key:
                values.append((token.start_mark.index, reached))
            is_key = isinstance(token, yaml.KeyToken)
        owners: dict[int, int] = {}  # maps the start of a comment's line to the end of its value
        starts = [start for start, _ in values]
        for comment in reversed(found):  # a comment describes the value on its line, or else the next one
            at, line = bisect_left(starts, comment.start()), text.rfind("\n", 0, comment.start()) + 1
            if at and values[at - 1][1] > line:
                owners[line] = values[at - 1][1]
            elif at < len(values) and text.rfind("\n", 0, starts[at]) == comment.end():
                owners[line] = values[at][1]
            else:
                owners[line] = owners.get(comment.end() + 1, -1)
            if any(map(str.isalnum, comment[1])):
                self.comments[owners[line]].append(comment[1].strip())

    def value(self, node: Any, depth: int) -> Value:
        self._room -= len(node.value) + 1
        if self._room < 0:
            raise _ExpandsError
        if node.id == "scalar":
            tag = f"{node.tag} " if node.tag.startswith("!") else ""
            comment = " ".join(self.comments.pop(node.end_mark.index, [])[::-1])
            return f"{tag}{node.value.strip()}{'  # ' * bool(comment)}{comment}"
        check_limit(self._limits, "max_depth", depth + 1, NESTING)
        if node.id == "sequence":
            return [self.value(item, depth + 1) for item in node.value]
        own, merged = [], []
        for key, item in node.value:
            value = self.value(item, depth + 1)
            if key.tag == MERGE:
                merged += [
                    each for each in (value if isinstance(value, list) else [value]) if isinstance(each, JsonObject)
                ]
            else:
                own.append((key.value if key.id == "scalar" else "", value))
        taken = {name for name, _ in own}
        for members in merged:
            own += [pair for pair in members.pairs if pair[0] not in taken]
            taken.update(name for name, _ in members.pairs)
        return JsonObject(own)
