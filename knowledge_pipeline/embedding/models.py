"""Finds a local model's files, chooses its device and precision, and explains its faults."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.errors import ErrorCode, IngestError

if TYPE_CHECKING:
    import torch

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
WEIGHT_FILES = ("*.safetensors", "*pytorch_model*.bin")  # a repository often holds both; the first found is enough
OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
BFLOAT16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")  # without them bfloat16 is about three times slower than float32

# Takes a model's name and a function that finds its revision, and returns the revision to use.
Revisions = Callable[[str, Callable[[], str]], str]

# Read when torch is imported. Its threads otherwise spin while they wait, and on busy cores encode four times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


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
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    name, _, revision = name.partition("@")
    for weights in WEIGHT_FILES:
        wanted = [*SMALL_FILES, weights]
        found = snapshot_download(
            name,
            revision=revision or None,
            allow_patterns=wanted,
            ignore_patterns=OTHER_RUNTIMES,
            local_files_only=local_files_only,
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


@dataclass(frozen=True, slots=True)
class Placement:
    device: str
    dtype: "torch.dtype"


def place(device: str | None) -> Placement:
    """Choose the named device or the best present, at its fastest precision, and limit torch to our cores."""
    import torch

    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    best = torch.accelerator.current_accelerator(check_available=True)
    present = ("cpu",) if best is None else ("cpu", best.type)
    device = device or present[-1]
    if device.partition(":")[0] not in present:
        raise IngestError(
            ErrorCode.MODEL_UNAVAILABLE, f"there is no device {device}; set KP_DEVICE to {' or '.join(present)}"
        )
    if device != "cpu":
        # Both halves are as fast, but some models overflow in float16.
        wide = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
        return Placement(device, torch.bfloat16 if wide else torch.float16)
    capabilities = torch.cpu.get_capabilities()
    return Placement(device, torch.bfloat16 if any(map(capabilities.get, BFLOAT16_INSTRUCTIONS)) else torch.float32)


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
        raise IngestError(
            ErrorCode.MODEL_UNAVAILABLE,
            f"the model {name} cannot be loaded ({type(error).__name__}: {cause}); check its files or choose another",
            retryable=isinstance(error, MemoryError),
        ) from error


@contextmanager
def running(name: str) -> Iterator[None]:
    """Explain a forward pass that failed. Torch reports a lack of memory as a RuntimeError."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        raise IngestError(
            ErrorCode.EMBEDDING_FAILED,
            f"the model {name} failed while running ({type(error).__name__}); check that its device has free memory",
            retryable=True,
        ) from error
