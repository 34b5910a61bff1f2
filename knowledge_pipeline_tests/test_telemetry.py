import os
import subprocess
import sys

import pytest

# Prints the variable's value at the moment when onnxruntime starts to load, then what the model hub's client was told.
SCRIPT = """
import os, sys

class Watch:
    def find_spec(self, name, path, target=None):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))

sys.meta_path.insert(0, Watch())
import knowledge_pipeline.parsing.worker
import onnxruntime
from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY
print(HF_HUB_DISABLE_TELEMETRY)
"""


def test_telemetry_is_off_before_a_library_loads_in_any_process_that_imports_the_package():
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and "TRACK" not in name}
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True).split() == ["1", "True"]


# OpenVINO reports its own import. The sender is replaced, so that nothing leaves the machine even if the test fails.
OPENVINO_SCRIPT = """
import knowledge_pipeline.inference
from openvino_telemetry.utils.sender import TelemetrySender

sent = []
TelemetrySender.send = lambda *message: sent.append(message)
knowledge_pipeline.inference.fastest_float()
print(bool(sent))
"""


@pytest.mark.parametrize(("variables", "reports"), [({}, False), ({"OPENVINO_TELEMETRY_OPTOUT": "0"}, True)])
def test_openvino_sends_and_stores_nothing_unless_the_user_turns_that_on(tmp_path, variables, reports):
    environment = {"HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)} | variables
    said = subprocess.check_output([sys.executable, "-c", OPENVINO_SCRIPT], env=environment, text=True)
    assert (said.strip(), any(tmp_path.iterdir())) == (str(reports), reports)
