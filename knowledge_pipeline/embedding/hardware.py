"""Chooses the device and the precision in which local models run, and explains a run that fails."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Precision, Settings

if TYPE_CHECKING:
    import torch

BFLOAT16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")  # without them bfloat16 is about three times slower than float32
EIGHT_BIT_INSTRUCTIONS = ("avx512_vnni", "avx_vnni", "avx2")  # with only the last, 8 bits gain about half as much
# What torch says of a fault, the remedy, and whether another try may help.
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
    """The default model and the reranker run in 8 bits if `has_8_bits`, and every other model in `dtype`."""

    device: str
    dtype: "torch.dtype"
    has_8_bits: bool = False

    @property
    def precision(self) -> str:
        return "int8" if self.has_8_bits else str(self.dtype).removeprefix("torch.")


class Hardware(NamedTuple):
    """The device and the precision that the settings ask for, if they ask."""

    device: str | None = None
    precision: Precision | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.device, settings.precision)

    def place(self) -> Placement:
        """Choose what was not asked for: the best device present, at its fastest precision. This imports torch."""
        import torch

        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
        best = torch.accelerator.current_accelerator(check_available=True)
        present = ("cpu",) if best is None else ("cpu", best.type)
        device = self.device or present[-1]
        if device.partition(":")[0] not in present:
            raise _unavailable(f"there is no device {device}; set KP_DEVICE to {' or '.join(present)}")
        if self.precision == "int8":
            if device != "cpu" or torch.cpu.get_capabilities().get("architecture") != "x86_64":
                raise _unavailable("int8 needs an x86 processor; unset KP_PRECISION, or set KP_DEVICE=cpu")
            return Placement(device, torch.float32, has_8_bits=True)
        if self.precision:
            return Placement(device, getattr(torch, self.precision))
        if device != "cpu":
            # Both halves are as fast, but some models overflow in float16.
            wide = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
            return Placement(device, torch.bfloat16 if wide else torch.float16)
        has = torch.cpu.get_capabilities().get
        dtype = torch.bfloat16 if any(map(has, BFLOAT16_INSTRUCTIONS)) else torch.float32
        # AMX multiplies bfloat16 so fast that the steps between the products, which 8 bits add to, are what counts.
        return Placement(device, dtype, any(map(has, EIGHT_BIT_INSTRUCTIONS)) and not has("amx_bf16"))


def device_fault(name: str, error: BaseException) -> IngestError | None:
    """Explain an error that is the device's fault. Torch raises the same type for all of them."""
    said = "out of memory" if isinstance(error, MemoryError) else str(error).lower()
    for sign, remedy, may_pass in FAULTS:
        if sign in said:
            return IngestError(ErrorCode.EMBEDDING_FAILED, f"the model {name} cannot run: {remedy}", may_pass)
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


def _unavailable(reason: str) -> IngestError:
    return IngestError(ErrorCode.MODEL_UNAVAILABLE, reason)
