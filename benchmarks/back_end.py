"""sentence-transformers on ONNX Runtime or OpenVINO, on one thread. Runs in an environment of its own."""

import json
import time

import onnxruntime
import torch
from sentence_transformers import SentenceTransformer


def one_thread(back_end: str) -> dict[str, object]:
    if back_end == "openvino":
        return {"ov_config": {"INFERENCE_NUM_THREADS": 1}}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return {"provider": "CPUExecutionProvider", "session_options": options}


if __name__ == "__main__":
    asked = json.loads(input())
    torch.set_num_threads(1)
    model = SentenceTransformer(
        asked["model"], device="cpu", backend=asked["back_end"], model_kwargs=one_thread(asked["back_end"])
    )
    model.encode(["warm up"])
    seconds = []
    for size in asked["sizes"]:
        started = time.process_time()
        vectors = model.encode(asked["texts"], batch_size=size, normalize_embeddings=True)
        seconds.append(time.process_time() - started)
    print(json.dumps({"seconds": seconds, "vectors": vectors.tolist()}))
