"""`rethread sync` against a real `rethread serve --http`."""

import asyncio
import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rethread.api import Rethread
from rethread.api.service import open_service
from rethread.api.sync.messages import Message, Request, VersionError, decode, encode
from tests.agents import connect, rethread
from tests.hosting import hosted, web
from tests.transcripts import ClaudeSession


def at(folder, token=""):
    return {**os.environ, "RETHREAD_HOME": str(folder), "RETHREAD_TOKEN": token}


@pytest.fixture
def server(tmp_path):
    env = at(tmp_path / "server")
    tokens = [rethread("token", "create", "--owner", owner, env=env).stdout.split()[0] for owner in ("ada", "local")]
    with hosted(env=env) as server:
        server.env, (server.token, server.local_token) = env, tokens
        yield server


async def eventually(read, text):
    async with asyncio.timeout(60):
        while text not in await read():
            await asyncio.sleep(0.05)


async def test_joining_asks_what_to_send_and_keeps_the_token_private(server, home):
    for project in ("shop", "diary"):
        ClaudeSession(home, cwd=f"/srv/{project}").user(f"Work on the {project}" + " again" * (project == "shop") * 9)
    rethread("import")
    env = at(home / "store", server.token)
    assert "Nothing was sent" in rethread("sync", server.url, env=env, check=False).stderr
    assert "joined no server" in rethread("sync", check=False).stderr
    joined = rethread("sync", server.url, env=env, input="9\n1\n").stdout
    assert "1  /srv/shop (1 thread" in joined
    assert "Sent 1 record and received 0." in joined
    assert "diary" not in rethread("export", "--owner", "ada", env=server.env).stdout
    assert "/srv/diary" in (status := rethread("sync", "--status").stdout)
    assert "Waiting to be sent: nothing" in status
    assert "Sent 1 record" in rethread("sync", "--choose", input="all\n").stdout
    assert sys.platform == "win32" or (home / "store" / "sync.json").stat().st_mode & 0o777 == 0o600

    _, log = server.stop()
    ClaudeSession(home, cwd="/srv/shop").user("Offline")
    rethread("import")
    failed = rethread("sync", check=False).stderr
    reports = [rethread(*command, check=False).stdout for command in (["sync", "--status"], ["doctor"])]
    assert all("cannot be reached" in text for text in (failed, *reports))
    assert all("Waiting to be sent: 3 changes" in text for text in reports)
    assert server.token not in "".join([joined, log, failed, *reports])
    rethread("sync", "--leave")
    files = [file for file in (home / "store").rglob("*") if file.is_file()]
    assert not [file for file in files if server.token.encode() in file.read_bytes()]


async def test_what_the_command_receives_is_indexed_by_its_end(server, tmp_path):
    desk, laptop = tmp_path / "desk", tmp_path / "laptop"
    async with connect(folder=desk, thread="t") as agent:
        await agent.say(*(f"Turn {number}" for number in range(3000)))  # which take two batches
    for folder in (desk, laptop):
        rethread("sync", server.url, "--yes", env=at(folder, server.token))
    async with open_service(laptop) as service:
        assert await service.store.items.newest_id() == 3000
        assert await service.index.update(seconds=-1) == 0


async def test_running_servers_and_hooks_keep_machines_in_step(server, home, tmp_path):
    desk, laptop, hooked = (tmp_path / name for name in ("desk", "laptop", "hooked"))
    for folder in (desk, laptop, hooked):
        rethread("sync", server.url, "--yes", env=at(folder, server.token))
    async with connect(folder=desk, thread="t") as here, connect(folder=laptop, thread="t") as there:
        await here.write_note(path="plan.md", text="From the desk")
        await eventually(lambda: there.call("read_note", path="plan.md"), "From the desk")
        await there.write_note(path="plan.md", text="From the laptop")
        await eventually(lambda: here.call("read_note", path="plan.md"), "From the laptop")

        async with Rethread.open(hooked) as library:
            await library.thread("agent").append([{"role": "user", "content": "From a program"}])
            await eventually(lambda: there.call("read_history", thread="agent"), "From a program")

        (session := ClaudeSession(home)).user("Only a hook saw this")
        payload = {"hook_event_name": "Stop", "session_id": session.name, "transcript_path": str(session.path)}
        rethread("hook", "claude-code", input=json.dumps(payload), env=at(hooked))
        session.path.unlink()
        await eventually(lambda: there.call("read_history", thread=session.name), "Only a hook saw this")


async def test_the_server_refuses_what_it_must_and_stores_nothing(server, home):
    for token, advice in (("rt_wrong", "wrong or revoked"), (server.local_token, "does not let this token sync")):
        assert advice in rethread("sync", server.url, "-y", env=at(home / "store", token), check=False).stderr
    assert not (home / "store" / "sync.json").exists()
    url = server.url.replace("/mcp", "/sync")
    async with web(server.token) as http:
        assert (await http.post(url, content=encode(Request(link=1))[:-1])).status_code == 400
        assert (await http.post(url, content=encode(Request(link=1, received="-1")))).status_code == 400
        assert decode((await http.post(url, content=encode(Request(protocol=2)))).content, Message) == Message()
    with pytest.raises(VersionError):
        decode(encode(Request(protocol=2)), Request)


@contextmanager
def answering(status, body=b""):
    """A server that has one answer, and the paths that it was asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", paths
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (307, b"", "follows no redirect"),
        (404, b"", "upgrade Rethread on the server"),
        (200, encode(Message(protocol=2)), "Upgrade Rethread on this machine"),
        (200, encode(Message(protocol=0)), "Upgrade Rethread on the server"),
        (200, b"<html>", "answer is damaged"),
    ],
)
def test_a_wrong_server_gets_a_clear_message(home, status, body, advice):
    with answering(status, body) as (url, paths):
        assert advice in rethread("sync", url, "-y", env=at(home / "store", "rt_secret"), check=False).stderr
    assert paths == ["/sync"]
    assert not (home / "store" / "sync.json").exists()
