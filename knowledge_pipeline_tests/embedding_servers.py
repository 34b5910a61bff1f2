"""Fixtures that stand in for costly models: an embedding endpoint on loopback, and a small visual model."""

import json
import re
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from knowledge_pipeline.embedding.models import model_folder, read_config
from knowledge_pipeline.settings import EmbeddingProfile

VISION_LANGUAGE_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
USED_PORTS = set()


def bag_of_words(text, dimensions):
    """Counts of hashed words and Chinese characters, so that texts which share words lie close."""
    vector = [0.0] * dimensions
    vector[0] = 0.01  # no text gives the zero vector
    for word in re.findall(r"[a-z0-9]+|\w", text.lower()):
        vector[zlib.crc32(word.encode()) % dimensions] += 1.0
    return vector


class EmbeddingServer(ThreadingHTTPServer):
    """An OpenAI-style endpoint. Set its attributes to change how it answers from then on.

    `texts` and `requests` record what it was asked. `status` other than 200 refuses every request, and `fail_next`
    only so many. `stall()` holds replies back until `resume()`; `stalled` is set once a request waits. `rewrite` may
    change the list of vectors of a reply, and `refuses` picks requests to answer with 503.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        while self.server_port in USED_PORTS:  # a process keeps its encoder for each address, with what that has learnt
            self.server_close()
            super().__init__(("127.0.0.1", 0), _Handler)
        USED_PORTS.add(self.server_port)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.dimensions = 64
        self.status = 200
        self.ollama_words = None  # if set, it answers as Ollama does with a model that takes so many
        self.refuses = lambda request: False
        self.rewrite = lambda vectors: vectors
        self.texts = []
        self.requests = []
        self.refusals = []
        self.stalled = threading.Event()
        self.answering = threading.Event()
        self.answering.set()

    def profile(self, **changes):
        return EmbeddingProfile(**{"model": "bag-of-words", "base_url": self.url, **changes})

    def fail_next(self, count, status=429):
        self.refusals += [status] * count

    def stall(self):
        self.stalled.clear()
        self.answering.clear()

    def resume(self):
        self.answering.set()

    def handle_error(self, request, client_address):
        """A client that gave up on a stalled reply is no fault."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        is_ollama = self.server.ollama_words and self.path == "/api/version"
        self._reply(*((200, {"version": "0.24.0"}) if is_ollama else (404, {})))

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append({**request, "headers": headers, "path": self.path})
        if not server.answering.is_set():
            server.stalled.set()
            server.answering.wait()
        status = server.refusals.pop(0) if server.refusals else 503 if server.refuses(request) else server.status
        if status != 200:
            self._reply(status, {"error": {"message": f"cannot embed {request['input']}"}})
            return
        if limit := server.ollama_words:
            if request.get("truncate") is False and any(len(text.split()) > limit for text in request["input"]):
                self._reply(400, {"error": "the input length exceeds the context length"})
                return
            request["input"] = [" ".join(text.split()[:limit]) for text in request["input"]]
        server.texts += request["input"]
        vectors = server.rewrite([bag_of_words(text, server.dimensions) for text in request["input"]])
        if self.path == "/api/embed":
            self._reply(200, {"embeddings": vectors})
            return
        rows = [{"object": "embedding", "index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        # Rows come in reverse, as the protocol allows.
        self._reply(200, {"object": "list", "model": request["model"], "data": rows[::-1]})

    def _reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving_embeddings():
    with EmbeddingServer() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server
        finally:
            server.resume()
            server.shutdown()


@pytest.fixture
def embedding_server():
    with serving_embeddings() as server:
        yield server


@pytest.fixture(scope="session")
def visual_model(headless_visual_model, tmp_path_factory):
    """A folder for KP_VISUAL_MODEL. Its head is random, so it runs the whole path but does not rank pages well."""
    import torch
    from colpali_engine.models import ColIdefics3, ColIdefics3Processor

    folder, model = tmp_path_factory.mktemp("visual-model"), ColIdefics3.from_pretrained(headless_visual_model)
    for weight in model.linear.parameters():
        weight.data.normal_(0, 0.02, generator=torch.Generator().manual_seed(0))
    model.save_pretrained(folder)
    ColIdefics3Processor.from_pretrained(headless_visual_model).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def headless_visual_model(tmp_path_factory):
    """The first two layers of colSmol's base, which has no retrieval head, looking at a page as one small tile."""
    source, folder = model_folder(VISION_LANGUAGE_MODEL), tmp_path_factory.mktemp("headless-model")
    config = read_config(source / "config.json")
    tile = {"longest_edge": 256}
    changes = {
        "config.json": {part: config[part] | {"num_hidden_layers": 2} for part in ("text_config", "vision_config")},
        "preprocessor_config.json": {"do_image_splitting": False, "size": tile, "max_image_size": tile},
        "processor_config.json": {"image_seq_len": 16},
    }
    for file in source.iterdir():
        if file.name in changes:
            (folder / file.name).write_text(json.dumps(read_config(file) | changes[file.name]))
        else:
            (folder / file.name).symlink_to(file.resolve())
    return folder
