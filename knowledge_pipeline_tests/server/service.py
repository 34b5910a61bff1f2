"""The HTTP application on a real server on loopback, with no Dagster beside it, and a browser to look at it."""

import json
import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx
import pytest
import uvicorn

from knowledge_pipeline.api.tokens import create_token, new_secret
from knowledge_pipeline.server.up import server_config
from knowledge_pipeline.store.database import Store
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS

KB = "/api/v1/kb/default"
needs_chromium = pytest.mark.skipif(shutil.which("chromium") is None, reason="Chromium is not installed")


@dataclass
class Service:
    store: Store
    port: int
    secret: str
    clients: ExitStack

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def client(self, *secrets):
        headers = {"Authorization": f"Bearer {','.join(secrets)}"} if secrets else {}
        # Plain HTTP needs no certificates, which are slow to load.
        client = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE_SECONDS, verify=False)
        return self.clients.enter_context(client)

    def owner(self):
        return self.client(self.secret)

    def reader(self, library="default", **token):
        return self.client(create_token(self.store, library, can_write=False, **token)[0])

    def writer(self, library="default", **token):
        return self.client(create_token(self.store, library, can_write=True, **token)[0])


@contextmanager
def serving(store, port=0):
    secret = new_secret()
    server = uvicorn.Server(server_config(store, secret, log_config=None))
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with ExitStack() as clients:
                yield Service(store, listener.getsockname()[1], secret, clients)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def service(store, quick_library):
    with serving(store) as service:
        yield service


def upload(client, files, library=KB, **fields):
    return client.post(f"{library}/documents", files=[("files", file) for file in files.items()], data=fields)


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def events(reply):
    """A stream's events, as (name, data)."""
    assert reply.headers["Content-Type"].startswith("text/event-stream"), reply.text
    blocks = (block.split("\n") for block in reply.text.split("\n\n") if block.startswith("event: "))
    return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in blocks]


@contextmanager
def browser_page():
    """Whatever the page throws, or fetches from elsewhere, fails the test."""
    from playwright.sync_api import expect, sync_playwright

    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: "://127.0.0.1:" in request.url or faults.append(request.url))
        yield page
        browser.close()
    assert faults == []


def drop(page, files):
    """Let go of `{name: bytes}` over the drop zone."""
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [[name, list(data)] for name, data in files.items()],
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": transfer})


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


def open_as_owner(service, page, library="default"):
    page.goto(f"{service.url}/#token={service.secret}")
    page.locator("#shelf").get_by_role("link", name=library).click()


def search(page, query):
    from playwright.sync_api import expect

    page.get_by_role("searchbox", name="Search", exact=True).fill(query)
    page.keyboard.press("Enter")
    expect(page).to_have_title(f"{query} · knowledge-pipeline")
