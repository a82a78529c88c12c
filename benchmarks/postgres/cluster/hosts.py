"""Servers, the nginx of examples/cluster before them, and a client that costs next to nothing."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...speed.http_load import Served, User, request, serving

NGINX = shutil.which("nginx", path=f"{os.environ.get('PATH')}{os.pathsep}/usr/sbin")
NGINX_SETTINGS = Path(__file__).parents[3] / "examples" / "cluster" / "nginx.conf"
CUT_OFF = 0  # in place of a status

_SECONDS_TO_ANSWER = 120


class Answer(Struct):
    status: int
    text: str
    is_ok: bool = False

    @property
    def item_ids(self) -> list[int]:
        return [int(number) for number in re.findall(r"#(\d+)", self.text)]


class Connection:
    """It connects again after it was cut off, but repeats nothing."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, token: str, tool: str, **arguments: Any) -> Answer:
        status, body = await self._send(request(self._port, User(token, ""), tool, arguments))
        if status != 200:
            return Answer(status, body.decode())
        result = json.loads(body)["result"]
        return Answer(status, result["content"][0]["text"], not result["isError"])

    async def post(self, token: str, path: str, body: bytes) -> tuple[int, bytes]:
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        return await self._send(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    def close(self) -> None:
        streams, self._streams = self._streams, None
        if streams:
            streams[1].close()

    async def _send(self, sent: bytes) -> tuple[int, bytes]:
        async with asyncio.timeout(_SECONDS_TO_ANSWER):
            try:
                if not self._streams or self._streams[0].at_eof():
                    self.close()
                    self._streams = await asyncio.open_connection("127.0.0.1", self._port)
                reader, writer = self._streams
                writer.write(sent)
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            except (ConnectionError, asyncio.IncompleteReadError):
                self.close()
                return CUT_OFF, b""
        if b"connection: close" in head:
            self.close()
        return int(head.split()[1]), body


def host(home: Path, url: str, port: int = 0) -> AbstractAsyncContextManager[Served]:
    """An empty URL means SQLite."""
    return serving(["-m", "rethread.cli", "serve", "--http", "--port"], home, url, port)


@asynccontextmanager
async def nginx_before(ports: Sequence[int], folder: Path) -> AsyncIterator[int]:
    """Only its addresses and its files are changed, and it runs as one process with this one's limits."""
    assert NGINX, "nginx is missing: source .ci/proxy"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    paths = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    changes = {f"server{number}:7337": f"127.0.0.1:{one}" for number, one in enumerate(ports, start=1)}
    changes |= {"listen 7337": f"listen 127.0.0.1:{port}", "http {": f"http {{ {paths}"}
    settings = NGINX_SETTINGS.read_text(encoding="utf-8")
    for old, new in changes.items():
        assert old in settings, old
        settings = settings.replace(old, new)
    (folder / "nginx.conf").write_text(settings, encoding="utf-8")
    own = f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/nginx.log;"
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf", "-g", own]) as nginx:
        try:
            while True:
                assert nginx.poll() is None, "nginx did not start"
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                await asyncio.sleep(0.01)
            yield port
        finally:
            nginx.terminate()
