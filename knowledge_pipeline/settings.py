"""What users can set: `Settings` for an installation, from `KP_*` variables, and `LibrarySettings` for a library."""

import codecs
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from knowledge_pipeline.errors import UsageError, spelling_hint, wrong_value
from knowledge_pipeline.search_options import Fusion, Mode

MB = 1024 * 1024
# Every descendant of `kp up` inherits this variable, so that even an orphaned process can be found.
SERVING_MARK = "KP_SERVING"
DEFAULT_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"

PdfEngine = Literal["pymupdf", "pdfplumber"]
Precision = Literal["float32", "bfloat16", "float16", "int8"]
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Limits(BaseModel):
    """Limits on input, which is refused if it exceeds one. Each is set above what people really bring."""

    max_file_mb: PositiveInt = Field(default=50, description="Size of one file")
    max_pages: PositiveInt = Field(default=2_000, description="Pages, slides, sheets or frames of one document")
    max_topics: PositiveInt = Field(default=20_000, description="Topics of one CHM file, or files in one archive")
    max_unpacked_mb: PositiveInt = Field(
        default=1_024, description="Unpacked size of one file, with all that it contains"
    )
    max_cells: PositiveInt = Field(default=5_000_000, description="Table cells of one document")
    max_depth: PositiveInt = Field(
        default=200, description="Nesting of values, lists, tables, shapes or attached files"
    )
    max_image_pixels: PositiveInt = Field(default=150_000_000, description="Pixels of one image")
    max_name_length: PositiveInt = Field(default=500, description="Characters in a document's name")
    max_query_length: PositiveInt = Field(default=4_000, description="Characters in a query")
    max_top_k: PositiveInt = Field(default=1_000, description="Results of one search")
    parse_timeout_seconds: PositiveFloat = Field(default=3_600, description="Time to parse one document")
    parse_memory_mb: PositiveInt = Field(default=2_048, description="Memory to parse one document")

    def within(self, seconds: float) -> Self:
        """Return these limits with a parse timeout of at most `seconds`, for a request that someone waits for."""
        return self.model_copy(update={"parse_timeout_seconds": min(self.parse_timeout_seconds, seconds)})


class Settings(BaseSettings, Limits):
    """Each field is read from the variable of its name, in capitals, after `KP_`."""

    model_config = SettingsConfigDict(env_prefix="KP_", env_ignore_empty=True, frozen=True)

    data_dir: Folder = Field(default=Path("data"), description="The inbox, blobs, exports and the private cluster")
    database_url: str | None = Field(
        default=None, repr=False, description="A Postgres server, in place of the private one"
    )
    dagster_database_url: str | None = Field(
        default=None, repr=False, description="Dagster's database, if it is on another server"
    )
    key_prefix: str = Field(
        default="", pattern=r"^[A-Za-z0-9_/-]*$", description="The prefix of the Dagster assets that commands run"
    )
    dagster_home: Folder | None = Field(
        default=None, description="Another project's `DAGSTER_HOME`, in which commands record their runs"
    )
    definitions: str | None = Field(
        default=None, description="A module or file whose `defs` `kp up` and workers load beside the pipeline"
    )
    pg_bin: Folder | None = Field(
        default=None, description="The folder of `initdb` and `pg_ctl` for the private cluster"
    )
    blob_url: str | None = Field(default=None, description="An fsspec URL for originals, in place of the data folder")
    broker_url: str | None = Field(
        default=None, repr=False, description="Redis, to spread runs over `kp worker` processes"
    )
    concurrent_runs: PositiveInt = Field(default=1, description="Runs of each kind at a time; one per worker")
    max_partitions: int = Field(
        default=100_000, ge=4, description="Up to this many documents, each one is a Dagster partition"
    )
    keep_runs_days: float = Field(
        default=90, ge=0, le=36_500, description="How long Dagster keeps our events and runs that later ones replaced"
    )
    service_url: str = Field(
        default="http://127.0.0.1:8000", description="Where links find the inspector; a running `kp up` gives its own"
    )
    ui_hosts: str | None = Field(
        default=None, description="The host names of a proxy in front of Dagster's UI, separated by commas"
    )
    owner_secret: SecretStr | None = Field(
        default=None, description="The owner's token; without it, each start makes a new one"
    )
    rate_limit: PositiveInt = Field(default=6_000, description="Requests a minute for each token")
    webhook_url: str | None = Field(default=None, repr=False, description="Gets a POST for each failed run and alarm")
    keep_deleted_days: float = Field(
        default=30, ge=0, le=36_500, description="How long a deleted document can be restored"
    )
    retry_delay_seconds: float = Field(
        default=5, ge=0, description="The wait before a document's second attempt; the third waits longer"
    )

    device: str | None = Field(default=None, description="`cpu`, `cuda` or `mps`; the best one present by default")
    precision: Precision | None = Field(
        default=None, description="`float32`, `bfloat16`, `float16` or `int8`; the device's fastest by default"
    )
    embedding_timeout_seconds: PositiveFloat = Field(
        default=60, description="How long to wait for an embedding endpoint"
    )
    embedding_batch_size: PositiveInt = Field(default=16, description="Texts in one request to that endpoint")
    embedding_concurrency: PositiveInt = Field(
        default=1, description="Concurrent requests to that endpoint from each process"
    )
    embedding_requests_per_minute: PositiveFloat | None = Field(
        default=None, description="The most requests that each process sends to that endpoint"
    )
    rerank_model: str = Field(
        default="cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", description="The cross-encoder that reranks"
    )
    visual_model: str = Field(default="vidore/colSmol-256M", description="The model that encodes scan pages")

    llm_base_url: str | None = Field(default=None, description="An OpenAI-compatible endpoint for the optional LLM")
    llm_model: str | None = Field(default=None, description="The LLM's name at that endpoint")
    llm_api_key: SecretStr | None = Field(default=None, description="That endpoint's key, if it needs one")
    llm_timeout_seconds: PositiveFloat = Field(default=60, description="How long to wait for one reply of the LLM")
    llm_concurrency: PositiveInt = Field(default=4, description="Concurrent requests to the LLM from each process")
    llm_reasoning_tokens: int = Field(
        default=0, ge=0, description="Added to the limit on each reply, for a model that thinks first"
    )
    llm_extra_body: str | None = Field(
        default=None, repr=False, description="A JSON object of further fields for each request; null leaves one out"
    )

    preview_timeout_seconds: PositiveFloat = Field(
        default=300, description="Time for LibreOffice to convert one document"
    )

    @field_validator("llm_extra_body")
    @classmethod
    def _is_json_object(cls, text: str | None) -> str | None:
        with suppress(ValueError):
            if not text or isinstance(json.loads(text), dict):
                return text
        raise ValueError("""it must be a JSON object, such as {"enable_thinking": false}""")

    @field_validator("owner_secret")
    @classmethod
    def _cannot_be_guessed(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and not re.fullmatch(r"[\w.~-]{32,}", secret.get_secret_value(), re.ASCII):
            raise ValueError("give 32 or more letters and digits, as `openssl rand -hex 32` prints")
        return secret

    @property
    def keep_deleted(self) -> timedelta:
        return timedelta(days=self.keep_deleted_days)

    @property
    def wave_size(self) -> int:
        """Return how many documents count as recent, or get their partitions together, past `max_partitions`."""
        return min(self.max_partitions // 4, 5_000)

    @property
    def limits(self) -> Limits:
        """Return the limits alone, which hold no secret."""
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @property
    def proxy_hosts(self) -> list[str]:
        """Return `ui_hosts` as a browser writes them in a `Host` header. An entry may be a whole URL."""
        entries = (self.ui_hosts or "").lower().replace(",", " ").split()
        return [entry.split("://")[-1].partition("/")[0] for entry in entries]


class Choices(BaseModel):
    """Settings that users change by `KEY=VALUE`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def changed(self, changes: Mapping[str, object]) -> Self:
        known = list(type(self).model_fields)
        for key in changes.keys() - known:
            raise UsageError(f"there is no setting {key!r}; {spelling_hint(key, known)}")
        return validated(type(self), {**self.model_dump(), **changes})


class EmbeddingProfile(Choices):
    """A dense model: a sentence-transformers name or folder or, with `base_url`, a model at an OpenAI-style endpoint.

    A prompt that is left out is the one that the model itself declares.
    """

    model: str = Field(
        default=DEFAULT_MODEL,
        min_length=1,
        description="A sentence-transformers name or folder, or a model's name at the endpoint",
    )
    query_prompt: str | None = Field(default=None, description="Put before each query; a local model's own by default")
    document_prompt: str | None = Field(
        default=None, description="Put before each chunk; a local model's own by default"
    )
    max_tokens: PositiveInt | None = Field(
        default=None,
        description="The longest input, which chunks are cut to fit; by default up to 2,048, or 8,192 at an endpoint",
    )
    dimensions: PositiveInt | None = Field(default=None, description="Shortens the vectors to this many dimensions")
    base_url: str | None = Field(
        default=None, description="An OpenAI-compatible endpoint; without it the model runs locally"
    )
    api_key_env: str | None = Field(
        default=None, description="The variable that holds the endpoint's key, so that no key is stored"
    )


class ChunkSettings(Choices):
    chunk_strategy: str = Field(
        default="recursive",
        description="`recursive`, `fixed`, `semantic`, `parent_child`, `late`, `contextual` or a plug-in's",
    )
    chunk_size: int = Field(
        default=500, ge=20, le=20_000, description="The most characters in a chunk of prose, with its heading"
    )
    chunk_overlap: int = Field(
        default=50,
        ge=0,
        description="Characters repeated after a cut inside a paragraph; at most half a chunk, except under `fixed`",
    )
    late_window_tokens: int = Field(default=512, ge=64, description="The most tokens that `late` encodes in one pass")

    @model_validator(mode="after")
    def _overlap_leaves_room(self) -> Self:
        if self.chunk_overlap >= self.chunk_size:
            raise ValueError(f"chunk_overlap ({self.chunk_overlap}) must be less than chunk_size ({self.chunk_size})")
        return self


class LibrarySettings(ChunkSettings):
    embedding_profile: EmbeddingProfile = Field(
        default=EmbeddingProfile(), description="The dense model: `default`, a model's name, or a JSON object"
    )
    pdf_engine: PdfEngine = Field(
        default="pymupdf", description="What extracts a PDF's characters and lines: `pymupdf` or `pdfplumber`"
    )
    pii_mask: bool = Field(default=False, description="Mask personal data before it is indexed")
    ocr: bool = Field(default=True, description="Read the text in scan pages and pictures")
    include_hidden: bool = Field(default=False, description="Also read hidden slides, sheets, columns and text")
    include_data_files: bool = Field(
        default=False, description="Take XML, YAML, logs and the like from folders, archives and attachments"
    )
    encoding: str | None = Field(
        default=None, description="The encoding of text files in which it cannot be detected, such as `windows-1252`"
    )
    visual: bool = Field(
        default=False,
        description="Index scan pages by their appearance; starts as true with the `visual` extra and a GPU",
    )
    max_scan_pages: PositiveInt = Field(default=50, description="The most pages of one document that `visual` encodes")
    auto_export: bool = Field(default=False, description="Keep the export in the data folder up to date")
    purpose: str | None = Field(
        default=None, max_length=100, description="A label of your choice, such as `core_rules` or `lore`"
    )
    rule_set: str | None = Field(default=None, max_length=100, description="The rule set that the library belongs to")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if not name:
            return None
        try:
            b"a".decode(name, errors="replace")
        except (LookupError, ValueError):
            raise ValueError(f"{name[:40]!r} is no text encoding; give one such as windows-1252 or gb18030") from None
        return codecs.lookup(name).name

    @field_validator("embedding_profile", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        """Read a profile as it is typed on a command line: `default`, a model's name or a JSON object."""
        if not isinstance(value, str):
            return value
        if value.lstrip().startswith("{"):
            return json.loads(value)
        return {} if value == "default" else {"model": value}


class SearchSettings(Choices):
    """The defaults and bounds of the search options that a workspace can hold."""

    mode: Mode = "hybrid"
    top_k: PositiveInt = 10
    fusion: Fusion = "weighted"
    rerank: bool = False
    min_priority: int | None = None
    min_relevance: float | None = Field(default=None, ge=0, le=1)
    context: int = Field(default=0, ge=0, le=20)
    rewrite: bool = False
    where: tuple[str, ...] = ()  # conditions that hold beside a search's own
    explain: bool = False

    @property
    def is_weighted(self) -> bool:
        """Whether the ranking model orders the hits."""
        return self.mode == "hybrid" and self.fusion == "weighted"

    def check_against(self, limits: Limits) -> None:
        if self.top_k > limits.max_top_k:
            raise UsageError(f"top_k is over {limits.max_top_k}; ask for fewer, or raise KP_MAX_TOP_K")

    @field_validator("where", mode="before")
    @classmethod
    def _split_conditions(cls, value: object) -> object:
        return (
            [each.strip() for each in re.split("[;；]", value) if each.strip()]
            if isinstance(value, str)
            else value or ()
        )

    @field_validator("min_priority", "min_relevance", mode="before")
    @classmethod
    def _blank_is_none(cls, value: object) -> object:
        return None if value == "" else value


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Build settings, turning pydantic's report into one line that names each wrong value."""
    try:
        return model(**values)
    except ValidationError as error:
        raise UsageError("; ".join(map(wrong_value, error.errors()))) from None


def load_settings() -> Settings:
    return validated(Settings, {})
