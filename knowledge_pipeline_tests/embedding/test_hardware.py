import pytest

from knowledge_pipeline.embedding.hardware import Hardware, running
from knowledge_pipeline.embedding.models import loading
from knowledge_pipeline.errors import IngestError


@pytest.mark.parametrize(
    ("instructions", "precision", "of_other_models"),
    [
        ("neon", "float32", "float32"),
        ("avx2", "int8", "float32"),
        ("avx_vnni", "int8", "float32"),
        ("avx512_vnni avx512_bf16", "int8", "bfloat16"),
        ("avx512_vnni amx_bf16", "bfloat16", "bfloat16"),
    ],
)
def test_the_processor_decides_the_precision_unless_a_setting_does(
    monkeypatch, instructions, precision, of_other_models
):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: dict.fromkeys(instructions.split(), True))
    placement = Hardware("cpu").place()
    assert (placement.precision, str(placement.dtype)) == (precision, f"torch.{of_other_models}")
    assert Hardware("cpu", "float16").place().precision == "float16"


def test_a_device_that_is_absent_is_explained():
    with pytest.raises(IngestError, match="set KP_DEVICE to cpu"):
        Hardware("gpu").place()


def test_8_bits_are_refused_on_another_architecture(monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"architecture": "arm64"})
    with pytest.raises(IngestError, match="int8 needs an x86 processor"):
        Hardware("cpu", "int8").place()


@pytest.mark.parametrize("step", [loading, running])
@pytest.mark.parametrize(
    ("error", "remedy", "may_pass"),
    [
        (RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"), "KP_CONCURRENT_RUNS", True),
        (MemoryError(), "out of memory", True),
        (RuntimeError("CUDA error: no kernel image is available for execution on the device"), "an older one", False),
        (RuntimeError("\"LayerNormKernelImpl\" not implemented for 'Half'"), "KP_PRECISION=float32", False),
    ],
)
def test_a_fault_of_the_device_gets_its_own_remedy(step, error, remedy, may_pass):
    with pytest.raises(IngestError, match=remedy) as caught, step("a/model"):
        raise error
    assert caught.value.retryable is may_pass
