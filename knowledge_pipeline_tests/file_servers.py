"""Real SFTP, WebDAV and HTTP servers on loopback, each over a folder."""

import asyncio
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

USER, PASSWORD = "ann", "dummy-password"


@dataclass
class Served:
    """`options` are those that `FSSPEC_<PROTOCOL>_<OPTION>` would give. `connections` are an SFTP server's."""

    url: str
    folder: Path
    options: dict = field(default_factory=dict)
    connections: list = field(default_factory=list)
    hang_up: object = None


@contextmanager
def serving_sftp(folder):
    import asyncssh

    served, loop = Served("", folder), asyncio.new_event_loop()

    class Login(asyncssh.SSHServer):
        def connection_made(self, connection):
            served.connections.append(connection)

        def password_auth_supported(self):
            return True

        def validate_password(self, user, password):
            return (user, password) == (USER, PASSWORD)

    async def listen():
        keys, files = [asyncssh.generate_private_key("ssh-ed25519")], partial(asyncssh.SFTPServer, chroot=bytes(folder))
        return await asyncssh.listen("127.0.0.1", 0, server_factory=Login, server_host_keys=keys, sftp_factory=files)

    async def hang_up():
        for connection in served.connections:
            connection.close()
            await connection.wait_closed()

    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    served.url = f"sftp://{USER}@127.0.0.1:{server.get_port()}"
    served.options = {"sftp": {"password": PASSWORD, "look_for_keys": False, "allow_agent": False}}
    served.hang_up = lambda: asyncio.run_coroutine_threadsafe(hang_up(), loop).result()
    try:
        yield served
    finally:
        loop.call_soon_threadsafe(server.close)
        served.hang_up()
        loop.call_soon_threadsafe(loop.stop)


@contextmanager
def serving_webdav(folder):
    from cheroot.wsgi import Server
    from wsgidav.wsgidav_app import WsgiDAVApp

    users = {"user_mapping": {"*": {USER: {"password": PASSWORD}}}}
    config = {"provider_mapping": {"/": str(folder)}, "simple_dc": users, "logging": {"enable": False}, "verbose": 0}
    server = Server(("127.0.0.1", 0), WsgiDAVApp(config), numthreads=4, shutdown_timeout=0.1)
    server.prepare()
    threading.Thread(target=server.serve, daemon=True).start()
    try:
        options = {"webdav": {"username": USER, "password": PASSWORD}}
        yield Served(f"webdav://127.0.0.1:{server.bind_addr[1]}", folder, options)
    finally:
        server.stop()


class _Files(SimpleHTTPRequestHandler):
    """Answers a path that the server's `statuses` has with that status."""

    def send_head(self):
        if status := self.server.statuses.get(self.path):
            return self.send_error(status)
        return super().send_head()

    def log_message(self, *_):
        pass


@contextmanager
def serving_http(folder, statuses=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=folder)) as server:
        server.statuses = {} if statuses is None else statuses
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield Served(f"http://127.0.0.1:{server.server_port}", folder)
        finally:
            server.shutdown()
