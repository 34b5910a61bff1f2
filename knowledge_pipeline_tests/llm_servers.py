"""OpenAI-style chat endpoints on loopback: a small real model, and one that says what a test tells it to.

To serve the real one by hand: `python -m knowledge_pipeline_tests.llm_servers [PORT]`.
"""

import json
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from knowledge_pipeline.llm import Llm

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_NEW_TOKENS = 48  # the model rambles on to any limit, and each token costs


@dataclass(frozen=True)
class Reply:
    """`body` replaces the whole response."""

    text: str = ""
    status: int = 200
    delay: float = 0
    body: object = None
    finish_reason: str = "stop"


class ChatServer(ThreadingHTTPServer):
    """`requests` holds each request's JSON, with its `headers`. `env` and `llm()` point the product here."""

    model = "canned"
    timeout_seconds = 30

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.lock = threading.Lock()

    @property
    def env(self):
        return {
            "KP_LLM_BASE_URL": self.base_url,
            "KP_LLM_MODEL": self.model,
            "KP_LLM_API_KEY": "dummy",
            "KP_LLM_TIMEOUT_SECONDS": str(self.timeout_seconds),
        }

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def llm(self, **changes):
        return Llm(self.base_url, self.model, **{"api_key": "dummy", "timeout": self.timeout_seconds, **changes})


class CannedLlm(ChatServer):
    """Answers with what `script` queued, then with `default`: each a string, a `Reply`, or a function of the request.

    The client tries three times, so a failure that is to reach the caller must be the `default` or be queued thrice.
    """

    def __init__(self):
        super().__init__()
        self.default = "A sentence of context."
        self.queued = []
        self.in_flight = self.most_in_flight = 0

    def script(self, *replies):
        self.queued += replies

    def answer(self, request):
        with self.lock:
            reply = self.queued.pop(0) if self.queued else self.default
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        reply = reply(request) if callable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        time.sleep(reply.delay)
        with self.lock:
            self.in_flight -= 1
        return reply


class RealLlm(ChatServer):
    """Decodes greedily, one request at a time."""

    model = REAL_MODEL
    timeout_seconds = 300

    def __init__(self, port=0):
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(REAL_MODEL)
        self.network = AutoModelForCausalLM.from_pretrained(REAL_MODEL, dtype="float32")
        self.most_new_tokens = MOST_NEW_TOKENS
        super().__init__(port)

    def answer(self, request):
        new_tokens = min(request.get("max_tokens", self.most_new_tokens), self.most_new_tokens)
        with self.lock:
            prompt = self.tokenizer.apply_chat_template(
                request["messages"], add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
            tokens = self.network.generate(**prompt, max_new_tokens=new_tokens, do_sample=False)[0]
            return Reply(self.tokenizer.decode(tokens[prompt["input_ids"].shape[1] :], skip_special_tokens=True))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request["headers"] = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(request)
        reply = self.server.answer(request) if self.path == "/v1/chat/completions" else Reply(status=404)
        choice = {
            "index": 0,
            "finish_reason": reply.finish_reason,
            "message": {"role": "assistant", "content": reply.text},
        }
        completion = {"object": "chat.completion", "model": request["model"], "choices": [choice]}
        # As real servers do, a refusal quotes the prompt.
        refusal = {"error": {"message": f"cannot answer {request['messages']}"}}
        content = json.dumps(reply.body or (completion if reply.status == 200 else refusal)).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(content), "Retry-After-Ms": 1}
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(reply.status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    def log_request(self, *_):
        pass


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def canned_llm():
    with serving(CannedLlm()) as server:
        yield server


@pytest.fixture(scope="session")
def real_llm():
    with serving(RealLlm()) as server:
        yield server


if __name__ == "__main__":
    with RealLlm(*map(int, sys.argv[1:2])) as by_hand:
        print("export", *(f"{name}={value}" for name, value in by_hand.env.items()), flush=True)
        by_hand.serve_forever()
