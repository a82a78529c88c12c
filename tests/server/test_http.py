import asyncio
import json
import re
import socket
import sys

import pytest

from rethread.server.http import MAX_BODY_BYTES
from rethread.server.limits import RateLimit
from tests.agents import rethread
from tests.hosting import hosted, remote, web

ACCEPT = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to send")


def request(method, params=None):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}


async def open_session(http, url):
    response = await http.post(url, json=request("initialize", HELLO), headers=ACCEPT)
    headers = {**ACCEPT, "Mcp-Session-Id": response.headers["Mcp-Session-Id"]}
    await http.post(url, json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=headers)
    return headers


@pytest.fixture
async def token(store):
    return (await store.tokens.create("ada", ""))[1]


async def test_the_first_start_alone_prints_a_token_which_is_neither_logged_nor_stored(home):
    with hosted() as server:
        first = server.process.stdout.readline().strip()
        assert re.fullmatch(r"rethread_[\w-]{43}", first)
        assert server.url.startswith("http://127.0.0.1:")
        async with remote(server.url, first) as agent:
            assert "append_history" in agent.client.instructions
            await agent.write_note(path="a", text="kept", thread="t")
        printed, log = server.stop()
    snippet = json.loads(printed[printed.index("{") :])["mcpServers"]["rethread"]
    assert (snippet["url"], snippet["headers"]) == (server.url, {"Authorization": f"Bearer {first}"})
    assert first not in log
    assert not any(first.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())
    rethread("token", "revoke", "1")
    with hosted() as server:
        assert server.stop()[0] == ""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody move an open file")
@pytest.mark.sqlite
async def test_while_its_folder_is_away_the_server_takes_no_call_and_says_that_it_is_unwell(home, token):
    with hosted() as server:
        async with web(token) as http:
            (home / "store").rename(home / "aside")
            refusal = await http.post(server.url, json=request("initialize", HELLO), headers=ACCEPT)
            assert (refusal.status_code, "moved" in refusal.text) == (503, True)
            assert (await http.get(server.url.replace("/mcp", "/health"))).status_code == 503
        (home / "aside").rename(home / "store")
        async with remote(server.url, token) as agent:
            await agent.write_note(path="a", text="kept", thread="t")


async def test_only_the_health_route_is_open_and_every_route_checks_host_and_origin(token):
    with hosted("--allow-host", "Notes.Example:8443") as server:
        health, hello = server.url.replace("/mcp", "/health"), {"json": request("initialize", HELLO)}
        async with web() as stranger, web(token) as http:
            assert (await stranger.get(health)).text == "ok\n"
            for method in ("GET", "POST", "DELETE"):
                assert (await stranger.request(method, server.url, headers=ACCEPT, **hello)).status_code == 401
            for headers, status in [
                ({"Host": "notes.example"}, 200),
                ({"Host": "other.example"}, 421),
                ({"Origin": "https://other.example"}, 403),
            ]:
                assert (await http.post(server.url, headers=ACCEPT | headers, **hello)).status_code == status
                assert (await http.get(health, headers=headers)).status_code == status


@pytest.mark.sqlite
async def test_a_session_belongs_to_its_token_and_ends_when_that_is_revoked(store, token):
    _, other = await store.tokens.create("bob", "")
    with hosted() as server:
        async with web(token) as http, web(other) as bob:
            session = await open_session(http, server.url)
            assert (await bob.post(server.url, json=request("ping"), headers=session)).status_code == 404
            async with http.stream("GET", server.url, headers=session) as stream:
                assert (await http.post(server.url, json=request("ping"), headers=session)).status_code == 200
                await store.tokens.revoke((await store.tokens.all())[0])
                assert (await http.post(server.url, json=request("ping"), headers=session)).status_code == 401
                await asyncio.wait_for(stream.aread(), 10)
                assert stream.status_code == 200
        assert "ERROR" not in server.stop()[1]


async def test_a_body_over_the_limit_and_a_token_over_its_rate_are_refused(store, token):
    _, other = await store.tokens.create("ada", "")
    with hosted("--rate-limit", "2") as server:
        async with web(token) as http, web(other) as second:
            hello = {"json": request("initialize", HELLO), "headers": ACCEPT}
            assert (await http.post(server.url, content=b" " * (MAX_BODY_BYTES + 1))).status_code == 413
            assert (await http.post(server.url, **hello)).status_code == 200
            refusal = await http.post(server.url, **hello)
            assert refusal.status_code == 429
            assert 0 < int(refusal.headers["Retry-After"]) <= 30
            assert (await second.post(server.url, **hello)).status_code == 200


def test_the_rate_limit_refills_evenly_and_saves_up_no_more_than_a_minute():
    now = [0]
    limit = RateLimit(60, lambda: now[0])
    for now[0], allowed in [(0, 60), (10, 10), (1000, 60)]:
        assert [limit.take(1) for _ in range(allowed + 1)] == [0] * allowed + [1]


async def test_the_log_holds_nothing_that_a_caller_sent(token):
    with hosted() as server:
        async with remote(server.url, token) as agent:
            await agent.write_note(path="walrus", text="walrus", thread="walrus")
            await agent.refused("walrus", walrus=1)
        async with web(token) as http:
            session = await open_session(http, server.url)
            await http.get(f"{server.url}/walrus?walrus")
            await http.post(server.url, content="walrus", headers=session | {"Content-Type": "walrus"})
            await http.post(server.url, json=request("tools/call", {"name": ["walrus"]}), headers=session)
            await http.post(server.url, json={"jsonrpc": "2.0", "method": "walrus"}, headers=session)
        log = server.stop()[1]
    assert "POST 200 token=1" in log
    assert "walrus" not in log.lower()


@needs_signals
async def test_sigterm_answers_the_call_under_way_and_closes_the_store(home, store, token):
    write = request("tools/call", {"name": "write_note", "arguments": {"path": "a", "text": "late", "thread": "t"}})
    with hosted() as server:
        async with web(token) as http:
            session = await open_session(http, server.url)
            async with http.stream("GET", server.url, headers=session) as standing:
                async with store.transaction():  # holds the call up
                    call = await http.send(
                        http.build_request("POST", server.url, json=write, headers=session), stream=True
                    )
                    server.process.terminate()
                    await standing.aread()
                assert b"Saved a" in await call.aread()
        assert server.process.wait(30) == 0
        assert "ERROR" not in server.stop()[1]


def test_a_taken_port_and_misplaced_options_are_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "choose another --port" in rethread("serve", "--http", "--port", taken.getsockname()[1], check=False).stderr
        )
    assert "--port goes with --http" in rethread("serve", "--port", 1, check=False).stderr
    assert "takes one name" in rethread("serve", "--http", "--allow-host", "*", check=False).stderr
