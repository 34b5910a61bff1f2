import pytest

from knowledge_pipeline.embedding.hardware import Hardware, running
from knowledge_pipeline.embedding.models import loading
from knowledge_pipeline.errors import IngestError


@pytest.mark.parametrize(("machine", "precision"), [("x86_64", "int8"), ("aarch64", "float32")])
def test_the_processor_decides_the_precision_unless_a_setting_does(monkeypatch, machine, precision):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("knowledge_pipeline.embedding.hardware.fastest_float", lambda: "float32")
    assert Hardware("cpu").place().precision == precision
    assert Hardware("cpu", "float16").place().precision == "float16"


def test_a_device_that_is_absent_is_explained():
    with pytest.raises(IngestError, match="set KP_DEVICE to cpu"):
        Hardware("gpu").place()


def test_8_bits_are_refused_on_another_architecture(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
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
