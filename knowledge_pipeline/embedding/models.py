"""Finds a local model's files, and explains why one cannot be loaded."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from knowledge_pipeline.embedding.hardware import device_fault
from knowledge_pipeline.errors import ErrorCode, IngestError

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
WEIGHT_FILES = ("*.safetensors", "*pytorch_model*.bin")  # a repository often holds both; the first found is enough
OTHER_RUNTIMES = ["onnx/*", "openvino/*"]

# Takes a model's name and a function that finds its revision, and returns the revision to use.
Revisions = Callable[[str, Callable[[], str]], str]


def model_folder(name: str) -> Path:
    """Return the folder of a model, given as a folder or a hub's `name[@revision]`. A cached one needs no network."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

    try:
        with suppress(LocalEntryNotFoundError):
            return _snapshot(name, local_files_only=True)
        print(f"Downloading the model {name}; this happens once.", file=sys.stderr, flush=True)
        return _snapshot(name, local_files_only=False)
    except HFValidationError:
        reason = f"the model {name} is neither a folder nor a Hugging Face name; check it"
        raise IngestError(ErrorCode.MODEL_UNAVAILABLE, reason) from None
    except Exception as error:
        raise _download_error(name, error) from error


def pinned(name: str, revisions: Revisions | None) -> str:
    """Add to a hub model's name the revision that the store uses, so that all its vectors share their weights."""
    if revisions is None or Path(name).expanduser().is_dir():
        return name
    return f"{name.partition('@')[0]}@{revisions(name, lambda: model_folder(name).name)}"


def read_config(path: Path) -> Any:
    """Read one of a model's JSON files, all of which are optional."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _snapshot(name: str, local_files_only: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    from knowledge_pipeline.embedding.download_progress import DownloadLines

    name, _, revision = name.partition("@")
    for weights in WEIGHT_FILES:
        wanted = [*SMALL_FILES, weights]
        found = snapshot_download(
            name,
            revision=revision or None,
            allow_patterns=wanted,
            ignore_patterns=OTHER_RUNTIMES,
            local_files_only=local_files_only,
            tqdm_class=DownloadLines,
        )
        if any(Path(found).glob(weights)):
            return Path(found)
    raise LocalEntryNotFoundError("it has no PyTorch weights")


def _download_error(name: str, error: Exception) -> IngestError:
    responses = (getattr(fault, "response", None) for fault in (error, error.__cause__))
    if any(response is not None and response.status_code in (401, 403, 404) for response in responses):
        return IngestError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"the model {name} does not exist or needs a login; check its name, set HF_TOKEN, or give a folder",
        )
    return IngestError(
        ErrorCode.MODEL_UNAVAILABLE,
        f"the model {name} could not be downloaded ({type(error).__name__}); "
        "check the network, the disk and that it has PyTorch weights, set HF_ENDPOINT to a mirror, or give a folder",
        retryable=True,
    )


def silence_transformers() -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Explain a model whose files cannot be used. The libraries raise errors of many types for that."""
    try:
        yield
    except IngestError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise device_fault(name, error) or IngestError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"the model {name} cannot be loaded ({type(error).__name__}: {cause}); check its files or choose another",
        ) from error
