"""A real `rethread serve --http`, and real clients of it, for tests."""

import re
import threading
from contextlib import asynccontextmanager, contextmanager

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from tests.agents import Agent
from tests.launcher import start


class Hosted:
    def __init__(self, process):
        self.process, self.log = process, []
        for line in process.stderr:
            self.log.append(line)
            if serving := re.search(r"Serving (\S+)", line):
                self.url = serving[1]
                break
        else:
            raise AssertionError("".join(self.log))
        self._reader = threading.Thread(target=lambda: self.log.extend(process.stderr))
        self._reader.start()

    def stop(self):
        """Send SIGTERM, and return what was printed and what was logged."""
        self.process.terminate()
        self.process.wait(30)
        self._reader.join()
        return self.process.stdout.read(), "".join(self.log)


@contextmanager
def hosted(*options, env=None):
    with start("serve", "--http", "--port", 0, *options, env=env) as process:
        server = Hosted(process)
        try:
            yield server
        finally:
            server.stop()


def web(token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.AsyncClient(headers=headers, timeout=30, trust_env=False, **{"verify": False, **options})


@asynccontextmanager
async def remote(url, token, name="test-client", *, mode="auto", **defaults):
    info = types.Implementation(name=name, version="1")
    async with (
        web(token) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode, client_info=info) as client,
    ):
        yield Agent(client, **defaults)
