import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub._tree_cache import TreeCacheEntry, write_tree_cache

from knowledge_pipeline.embedding.models import model_folder
from knowledge_pipeline.errors import ErrorCode, IngestError

SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FETCH = """
from knowledge_pipeline.embedding.models import model_folder
from knowledge_pipeline.errors import IngestError
try:
    model_folder("acme/encoder")
except IngestError as error:
    print(error.code, error.retryable)
"""


@pytest.fixture
def hub():
    """A model hub that answers everything with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_error(server.status)

        def do_HEAD(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status = [], 404
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield server
        server.shutdown()


def run(script, hub, **variables):
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": "dummy"} | variables
    return subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True)


def test_a_cached_model_counts_tokens_in_silence_with_no_network_and_no_torch(hub):
    model_folder(SMALL_MODEL)
    script = f"""
import sys
from knowledge_pipeline.analysis import terms
from knowledge_pipeline.embedding import dense, rerank, visual
from knowledge_pipeline.settings import EmbeddingProfile, Settings
encoder = dense.dense_encoder(EmbeddingProfile(model="{SMALL_MODEL}"), Settings())
print(encoder.count_tokens(["one two"]), encoder.max_tokens, encoder.supports_late, len(encoder.encode([])))
print(sorted({{"torch", "transformers"}} & sys.modules.keys()))
"""
    result = run(script, hub)
    assert (result.stdout, result.stderr, hub.asked) == ("[2] 254 True 0\n[]\n", "", [])


def test_a_download_shows_its_progress(tmp_path):
    script = f"from knowledge_pipeline.embedding.models import model_folder; model_folder('{SMALL_MODEL}')"
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    said = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True).stderr
    steps = re.findall(r"^Downloaded (\d+) of 9\d MB$", said, re.MULTILINE)
    assert [int(step) // 20 for step in steps] == [1, 2, 3, 4]


@pytest.mark.parametrize(("status", "retryable"), [(404, False), (501, True)])
def test_a_download_is_announced_and_its_failure_is_retryable_if_it_may_pass(hub, tmp_path, status, retryable):
    hub.status = status
    result = run(FETCH, hub, HF_HUB_CACHE=str(tmp_path))
    assert result.stdout == f"model_unavailable {retryable}\n"
    assert "Downloading the model acme/encoder" in result.stderr


def test_a_download_that_was_cut_short_is_taken_up_again(hub, tmp_path):
    repository = tmp_path / "models--acme--encoder"
    snapshot = repository / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    names = ("config.json", "model-1.safetensors", "model-2.safetensors")
    write_tree_cache(str(repository), snapshot.name, {name: TreeCacheEntry(2, "b" * 40) for name in names})
    for name in names[:-1]:
        (snapshot / name).write_text("{}")
    hub.status = 501
    assert run(FETCH, hub, HF_HUB_CACHE=str(tmp_path)).stdout == "model_unavailable True\n"
    assert hub.asked


def test_a_folder_that_does_not_exist_is_explained(tmp_path):
    with pytest.raises(IngestError, match="neither a folder nor") as caught:
        model_folder(str(tmp_path / "absent"))
    assert (caught.value.code, caught.value.retryable) == (ErrorCode.MODEL_UNAVAILABLE, False)
