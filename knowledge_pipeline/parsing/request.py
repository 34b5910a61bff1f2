"""The argument of every parser."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.settings import LibrarySettings, Limits, PdfEngine


@dataclass(frozen=True, slots=True)
class ParseRequest:
    """A file, and the settings to read it with. `path` may be a stored copy, so its name and suffix mean nothing."""

    path: Path
    limits: Limits = field(default_factory=Limits)
    pdf_engine: PdfEngine = "pymupdf"
    ocr: bool = False
    # `ParsedDocument.layouts` of the document's previous version.
    layouts: Mapping[str, str] = field(default_factory=dict)
    cores: int = 1  # the idle cores that the parser may use, which never change its result
    include_hidden: bool = False
    embedded: Embedded = field(default_factory=Embedded, compare=False)  # `dispatch` sets it for each file
    encoding: str | None = None  # for text whose encoding is in doubt
    include_data_files: bool = False  # whether to read attached XML, YAML, logs and the like

    def text(self) -> str:
        """Return the content of a text file."""
        return decode(self.path.read_bytes(), self.encoding)

    @classmethod
    def for_library(
        cls,
        path: Path,
        limits: Limits,
        settings: LibrarySettings,
        *,
        layouts: Mapping[str, str] | None = None,
        cores: int = 1,
    ) -> Self:
        chosen = settings.model_dump(include={"pdf_engine", "ocr", "include_hidden", "encoding", "include_data_files"})
        return cls(path, limits, layouts=layouts or {}, cores=cores, **chosen)
