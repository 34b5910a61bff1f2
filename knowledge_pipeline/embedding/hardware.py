"""Chooses the device and the precision in which local models run, and explains a run that fails."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.inference import fastest_float
from knowledge_pipeline.settings import Precision, Settings

GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, and either under WSL
# A phrase in torch's error, the remedy, and whether a retry may help.
FAULTS = (
    ("out of memory", "its device is out of memory; free some, lower KP_CONCURRENT_RUNS or set KP_DEVICE=cpu", True),
    (
        "no kernel image",
        "this build of torch is too new for the GPU; install an older one, or set KP_DEVICE=cpu",
        False,
    ),
    ("not implemented for", "its device lacks this precision; set KP_PRECISION=float32", False),
)

# Read when torch is imported. Its threads otherwise spin while they wait, and on busy cores encode four times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a model runs. With `is_int8`, a graph multiplies its weights in 8 bits, and does the rest in `dtype`."""

    device: str
    dtype: str
    is_int8: bool = False

    @property
    def precision(self) -> str:
        return "int8" if self.is_int8 else self.dtype


class Hardware(NamedTuple):
    """The device and the precision that the settings ask for. None leaves the choice to `place`."""

    device: str | None = None
    precision: Precision | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.device, settings.precision)

    def choose_device(self) -> str:
        """Return the device that was asked for, or the best one. Torch is imported only if there may be a GPU."""
        if self.device == "cpu" or (self.device is None and not _may_have_gpu()):
            return "cpu"
        import torch

        best = torch.accelerator.current_accelerator(check_available=True)
        present = ("cpu",) if best is None else ("cpu", best.type)
        device = self.device or present[-1]
        if device.partition(":")[0] not in present:
            raise _unavailable(f"there is no device {device}; set KP_DEVICE to {' or '.join(present)}")
        return device

    def place(self) -> Placement:
        """Choose the device, and its fastest precision unless one was asked for."""
        device = self.choose_device()
        has_int8 = device == "cpu" and platform.machine() == "x86_64"
        if self.precision == "int8" and not has_int8:
            raise _unavailable("int8 needs an x86 processor; unset KP_PRECISION, or set KP_DEVICE=cpu")
        if self.precision and self.precision != "int8":
            return Placement(device, self.precision)
        if device == "cpu":
            return Placement(device, fastest_float(), has_int8)
        import torch

        # The two 16-bit types are equally fast, but some models overflow in float16.
        has_bfloat16 = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
        return Placement(device, "bfloat16" if has_bfloat16 else "float16")


def device_fault(name: str, error: BaseException) -> IngestError | None:
    """Explain an error that the device caused. Torch raises one type for all of them, so its message is read."""
    message = "out of memory" if isinstance(error, MemoryError) else str(error).lower()
    for phrase, remedy, is_retryable in FAULTS:
        if phrase in message:
            return IngestError(ErrorCode.EMBEDDING_FAILED, f"the model {name} cannot run: {remedy}", is_retryable)
    return None


@contextmanager
def running(name: str) -> Iterator[None]:
    """Explain a forward pass that failed."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        reason = (
            f"the model {name} failed while running ({type(error).__name__}); check that its device has free memory"
        )
        raise device_fault(name, error) or IngestError(ErrorCode.EMBEDDING_FAILED, reason, retryable=True) from error


def _may_have_gpu() -> bool:
    is_apple_silicon = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    return is_apple_silicon or any(Path(file).exists() for file in GPU_DEVICE_FILES)


def _unavailable(reason: str) -> IngestError:
    return IngestError(ErrorCode.MODEL_UNAVAILABLE, reason)
