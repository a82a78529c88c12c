"""How long codes and tokens last, and what ends them."""

import asyncio
import re
import sys

import pytest

from rethread.api.admin import grants
from rethread.storage.redaction import redact
from rethread.storage.store import open_store
from tests.agents import rethread
from tests.hosting import hosted, remote, web
from tests.server.test_http import open_session, request
from tests.signing_in import CALLBACK, PUBLIC, Steps, error_of

DEAD = (400, "invalid_grant")


async def let_time_pass(store, seconds):
    times = ("created_at", "renewed_at", "expires_at")
    await store.database.write(f"UPDATE grants SET {', '.join(f'{name} = {name} - {seconds}' for name in times)}")
    await store.database.write("UPDATE access_tokens SET expires_at = expires_at - ?", seconds)


async def test_a_code_survives_wrong_tries_works_once_and_a_replay_ends_what_it_got(server, client, token):
    code, other = await client.code(token), Steps(client.http, server.url)
    await other.register()
    assert error_of(await other.exchange(code)) == DEAD
    assert error_of(await client.exchange(code, code_verifier="w" * 43)) == DEAD
    assert error_of(await client.exchange(code, redirect_uri=f"{CALLBACK}/other")) == (400, "invalid_request")
    assert error_of(await client.exchange(code, resource="https://other.example/mcp")) == (400, "invalid_target")
    assert error_of(await client.refresh({"refresh_token": code})) == DEAD
    assert (await client.knock(code)).status_code == 401

    tokens = (await client.exchange(code, resource=f"{PUBLIC}/mcp")).json()
    assert error_of(await client.exchange(code, code_verifier="w" * 43)) == DEAD
    assert await client.is_let_in(tokens)
    replay = await client.exchange(code)
    assert (error_of(replay), "already been used" in replay.text) == (DEAD, True)
    assert not await client.is_let_in(tokens)


async def test_of_many_tries_at_once_on_two_servers_one_wins(server, client, token):
    with hosted("--public-url", PUBLIC) as other:
        client = Steps(client.http, server.url, other.url, client_id=client.client_id)
        code, tokens = await client.code(token), await client.connect(token)
        exchanges = await asyncio.gather(*(client.exchange(code) for _ in range(6)))
        refreshes = await asyncio.gather(*(client.refresh(tokens) for _ in range(6)))
        for responses in (exchanges, refreshes):
            assert sorted(response.status_code for response in responses) == [200, *[400] * 5]
        assert await client.is_let_in(next(response.json() for response in refreshes if response.is_success))


async def test_a_code_an_access_token_and_an_idle_refresh_token_expire(store, client, token):
    code, tokens = await client.code(token), await client.connect(token)
    await let_time_pass(store, grants.CODE_SECONDS + 1)
    late = await client.exchange(code)
    assert (error_of(late), "expired" in late.text) == (DEAD, True)
    assert await client.is_let_in(tokens)

    await let_time_pass(store, grants.ACCESS_SECONDS)
    assert "has expired" in (await client.knock(tokens["access_token"])).text
    for _ in range(2):
        tokens = (await client.refresh(tokens)).json()
        assert await client.is_let_in(tokens)
        await let_time_pass(store, grants.IDLE_SECONDS - 1_000)
    await let_time_pass(store, 1_001)
    assert error_of(await client.refresh(tokens)) == DEAD


@pytest.mark.parametrize(
    ("refreshes", "seconds", "lasts"), [(1, 0, True), (1, grants.SECONDS_TO_RETRY, False), (2, 0, False)]
)
async def test_a_spent_refresh_token_ends_the_grant_unless_it_was_just_spent(
    store, client, token, refreshes, seconds, lasts
):
    latest = first = await client.connect(token)
    for _ in range(refreshes):
        latest = (await client.refresh(latest)).json()
    await let_time_pass(store, seconds)
    assert error_of(await client.refresh(first)) == DEAD
    assert await client.is_let_in(latest) == lasts
    assert (await client.refresh(latest)).is_success == lasts


@pytest.mark.sqlite
async def test_a_session_outlasts_a_refresh_and_is_closed_to_another_grant(store, server, client, token):
    first = await client.connect(token)
    async with web(first["access_token"]) as http:
        session = await open_session(http, server.url)
    await let_time_pass(store, grants.ACCESS_SECONDS)
    for tokens, status in (((await client.refresh(first)).json(), 200), (await client.connect(token), 404)):
        async with web(tokens["access_token"]) as http:
            assert (await http.post(server.url, json=request("tools/list"), headers=session)).status_code == status


@pytest.mark.sqlite
async def test_revoking_the_token_ends_its_codes_tokens_and_streams_and_no_others(store, server, client, token):
    code, tokens = await client.code(token), await client.connect(token)
    others = await client.connect((await store.tokens.create("ada", "phone"))[1])
    async with web(tokens["access_token"]) as http, asyncio.timeout(20):
        session = await open_session(http, server.url)
        async with http.stream("GET", server.url, headers=session) as stream:
            assert stream.status_code == 200
            rethread("token", "revoke", "laptop")
            await stream.aread()
    assert [await client.is_let_in(tokens), await client.is_let_in(others)] == [False, True]
    assert error_of(await client.refresh(tokens)) == error_of(await client.exchange(code)) == DEAD
    assert (await client.allow(token)).status_code == 403


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
async def test_a_client_can_end_its_own_grant_alone(server, client, token, kind):
    tokens, other = await client.connect(token), Steps(client.http, server.url)
    await other.register()
    await other.post("/revoke", token=tokens[kind])
    assert error_of(await other.refresh(tokens)) == DEAD
    assert await client.is_let_in(tokens)
    assert (await client.post("/revoke", token=tokens[kind])).status_code == 200
    assert not await client.is_let_in(tokens)
    assert error_of(await client.refresh(tokens)) == DEAD


async def test_connected_clients_are_listed_under_their_token_and_can_be_disconnected(client, token):
    kept = await client.connect(token)
    await client.register(client_name="Odd\x1b[2J\n\u202ename")
    ended, _ = await client.connect(token), await client.code(token)
    lines = rethread("token", "list").stdout.splitlines()
    assert [re.sub(", connected .*", "", line) for line in lines[1:]] == [
        f'   1.1  client "Notes app" at {CALLBACK}',
        f'   1.2  client "Odd [2J name" at {CALLBACK}',
    ]
    rethread("token", "revoke", "1.2")
    assert [await client.is_let_in(kept), await client.is_let_in(ended)] == [True, False]


async def test_a_server_at_another_url_takes_none_of_it_even_from_the_same_store(client, token):
    code, tokens = await client.code(token), await client.connect(token)
    with hosted("--public-url", "https://other.example") as server:
        there = Steps(client.http, server.url, client_id=client.client_id)
        refusal = await there.knock(tokens["access_token"])
        assert (refusal.status_code, "for another server" in refusal.text) == (401, True)
        assert error_of(await there.refresh(tokens)) == error_of(await there.exchange(code)) == DEAD
    assert (await client.refresh(tokens)).is_success


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody move an open file")
@pytest.mark.sqlite
async def test_a_store_that_is_away_costs_a_client_nothing_but_a_retry(home, client, token):
    tokens = await client.connect(token)
    (home / "store").rename(home / "aside")
    refusal = await client.refresh(tokens)
    assert (error_of(refusal), str(home) in refusal.text) == ((503, "temporarily_unavailable"), False)
    (home / "aside").rename(home / "store")
    assert (await client.refresh(tokens)).is_success


async def test_signing_in_and_refreshing_without_end_take_bounded_room(store, client, token):
    for _ in range(grants.MOST_GRANTS_OF_A_TOKEN + 2):
        await client.code(token)
    tokens = await client.connect(token)
    for _ in range(8):
        tokens = (await client.refresh(tokens)).json()
    counts = [await store.database.value(f"SELECT count(*) FROM {table}") for table in ("grants", "access_tokens")]
    assert counts == [grants.MOST_GRANTS_OF_A_TOKEN, 5]


async def test_no_secret_is_stored_logged_or_left_by_redaction_and_a_backup_has_no_grant(home, server, client, token):
    code = await client.code(token)
    tokens = (await client.exchange(code)).json()
    assert await client.is_let_in(tokens)
    async with remote(server.url, tokens["access_token"], thread="t") as agent:
        await agent.say("Hello.")
    (home / "copy").mkdir()
    rethread("export", home / "copy" / "rethread.db")
    written = [file.read_bytes() for file in home.rglob("*") if file.is_file()]
    written += [server.stop()[1].encode(), redact(f"{code} {' '.join(map(str, tokens.values()))}")[0].encode()]
    for secret in (token, code, tokens["access_token"], *tokens["refresh_token"].split(".")):
        assert not any(secret.encode() in data for data in written)
    async with open_store(home / "copy") as copy:
        for table in ("grants", "access_tokens"):
            assert await copy.database.value(f"SELECT count(*) FROM {table}") == 0
