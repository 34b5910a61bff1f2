"""The YAML file of `kp config`: its sections, and how it is read."""

import re
import unicodedata
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import yaml
from pydantic import BeforeValidator, Field

from knowledge_pipeline.api.defaults import BASE_URL, MAX_PRIORITY, MAX_SOURCE_INTERVAL, SOURCE_INTERVAL
from knowledge_pipeline.errors import IngestError, UsageError
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.settings import Choices

Item = TypeVar("Item")
# `handbook:` with nothing after it is an empty mapping, and a list of one name needs no brackets.
Entries = Annotated[dict[str, Item], BeforeValidator(lambda value: {} if value is None else value)]
Items = Annotated[tuple[Item, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or ())]
LOOKALIKE = re.compile("[\u00a0\u3000\uff1a]")  # these look like a space or a colon
NULL, MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class ConfigFile(Choices):
    libraries: Entries[Entries[Any]] = Field(default={})
    rule_sets: Entries[Items[str]] = Field(default={})
    workspaces: Entries[Entries[Any]] = Field(default={})
    sources: Items[dict[str, Any]] = ()
    questions: Entries[Items[dict[str, Any]]] = Field(default={})


class Bindings(Choices):
    bindings: Entries[Annotated[int, Field(ge=-MAX_PRIORITY, le=MAX_PRIORITY)]] = Field(default={})


class SourceSettings(Choices):
    prefix: str = ""
    include: Items[str] = ()
    exclude: Items[str] = ()
    mirror_deletions: bool = False
    every: int = Field(default=SOURCE_INTERVAL, ge=0, le=MAX_SOURCE_INTERVAL)
    readers: Items[str] = ()
    metadata: Entries[str] = Field(default={})
    folder_tags: Items[str] = ()
    base_url: str = Field(default="", pattern=BASE_URL)


class TextLoader(yaml.SafeLoader):
    """Leaves values as text for the settings to convert, so that a library named `no` or `010` keeps its name."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [resolver for resolver in resolvers if resolver[0] in (NULL, MERGE)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """PyYAML would silently keep the last of two entries with one key."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.tag == NULL:
                raise yaml.MarkedYAMLError(problem="a key is null; put it in quotes", problem_mark=key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_config(path: Path) -> ConfigFile:
    text = decode(path.read_bytes())
    try:
        content = yaml.load(text, TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        reason = f"line {line}: {', '.join(filter(None, (error.context, error.problem)))}"
        if found := LOOKALIKE.search(text):
            name, number = unicodedata.name(found[0]).lower(), text.count("\n", 0, found.start()) + 1
            reason += f"; line {number} has a {name}, which YAML takes for part of a word"
        raise UsageError(reason) from None
    except yaml.YAMLError as error:
        raise UsageError(str(error).partition("\n")[0]) from None
    if not isinstance(content, dict):
        raise UsageError(f"expected the sections {', '.join(ConfigFile.model_fields)}, as `kp config dump` prints them")
    return ConfigFile().changed(content)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place in the file before the message of any error."""
    try:
        yield
    except IngestError as error:
        raise error if error.retryable else UsageError(f"{place}: {error.message}") from None
