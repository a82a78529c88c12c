"""From the first 401 to the first tool call."""

import re

import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth

from rethread.api import RethreadError
from rethread.server.oauth.routes import REGISTRATIONS_A_MINUTE
from rethread.server.oauth.urls import PublicUrl
from tests.agents import Agent
from tests.hosting import hosted, remote, web
from tests.signing_in import CALLBACK, PUBLIC, Steps, answer_in, error_of, hosted_at_its_public_url


async def test_a_401_leads_to_all_that_a_connector_looks_for(server, client):
    challenge = (await client.http.post(server.url)).headers["WWW-Authenticate"]
    assert challenge == f'Bearer resource_metadata="{PUBLIC}/.well-known/oauth-protected-resource/mcp"'
    for path in ("/mcp", ""):
        resource = (await client.http.get(client.url(f"/.well-known/oauth-protected-resource{path}"))).json()
        assert (resource["resource"], resource["authorization_servers"]) == (f"{PUBLIC}/mcp", [PUBLIC])
    issuer = (await client.http.get(client.url("/.well-known/oauth-authorization-server"))).json()
    needed = {
        "issuer": PUBLIC,
        "registration_endpoint": f"{PUBLIC}/register",
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }
    assert {name: issuer[name] for name in needed} == needed


async def test_without_a_public_url_nothing_of_oauth_is_open(token):
    with hosted() as server:
        async with web() as http:
            steps = Steps(http, server.url)
            for response in (await steps.page(), await steps.post("/register"), await steps.post("/token")):
                assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdks_client_signs_in_refreshes_and_shares_threads_with_the_token(store, token, mode):
    visits = []

    async def sign_in(start):
        async with web() as http:
            visits.append((await http.get(start)).headers["location"])
            await http.post(visits[-1], data={"token": token}, follow_redirects=True)

    with hosted_at_its_public_url() as server:
        async with Client(server.url, auth=BrowserAuth("Notes app", open_url=sign_in), mode=mode) as connected:
            agent = Agent(connected, thread="trip")
            await agent.write_note(path="plan.md", text="Hire a car.")
            await store.database.write("UPDATE access_tokens SET expires_at = 0")
            await agent.write_note(path="plan.md", text="Take the train.")
        async with remote(server.url, token, thread="trip") as agent:
            assert "Take the train." in await agent.read_note(path="plan.md")
    assert len(visits) == 1


async def test_each_step_may_land_on_another_server_process(server, token):
    with hosted("--public-url", PUBLIC) as other:
        for origins in ((server.url, other.url), (other.url, server.url)):
            async with web() as http:
                client = Steps(http, *origins)
                await client.register()
                assert (await client.page()).status_code == 200
                tokens = (await client.refresh(await client.connect(token))).json()
                assert await client.is_let_in(tokens)
                await client.post("/revoke", token=tokens["refresh_token"])
                assert [await client.is_let_in(tokens) for _ in origins] == [False, False]


@pytest.mark.parametrize("name", ["Anthropic/ClaudeAI", "openai-mcp"])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_remote_connector_is_a_chat(server, client, token, name, mode):
    async with remote(server.url, (await client.connect(token))["access_token"], name, mode=mode) as agent:
        replies = [await agent.write_note(path="a.md", text=text) for text in ("Porto.", "Tides.")]
        assert len({re.search(r'thread="(chat-\w+)"', reply)[1] for reply in replies}) == 2
        assert "the server names threads" in await agent.refused("write_note", thread="main", path="a.md", text="b")


async def test_every_redirect_carries_the_issuer_and_the_state(client, token):
    answers = {
        None: await client.allow(token, resource=f"{PUBLIC}/mcp"),
        "access_denied": await client.http.post(client.page_url(), data={"token": token, "deny": ""}),
        "invalid_target": await client.allow(token, resource="https://other.example/mcp"),
        "unsupported_response_type": await client.allow(token, response_type="token"),
        "invalid_scope": await client.allow(token, scope="a\0"),
    }
    bad_pkce = [await client.allow(token, code_challenge_method="plain"), await client.allow(token, code_challenge="")]
    for error, response in [*answers.items(), *(("invalid_request", response) for response in bad_pkce)]:
        answer = answer_in(response)
        assert response.headers["location"].startswith(f"{CALLBACK}?")
        assert (answer.get("error"), answer["iss"], answer["state"]) == (error, PUBLIC, "a&b é")
        assert ("code" in answer) == (error is None)


async def test_only_a_registered_redirect_is_followed_and_only_on_loopback_may_its_port_differ(client, token):
    await client.register(redirect_uris=[CALLBACK, "http://localhost/callback", "http://127.0.0.1:1/a", "notes://done"])
    for address in (CALLBACK, "http://localhost:50123/callback", "http://127.0.0.1:50124/a", "notes://done"):
        assert (await client.allow(token, redirect_uri=address)).headers["location"].startswith(f"{address}?code=")
    for address in (
        *(f"{CALLBACK}/more", f"{CALLBACK}?next=x", "https://client.example:8443/callback", "https://other.example/"),
        *("http://localhost:50123/other", "http://localhost.other.example/callback", "http://x@localhost/callback"),
    ):
        refusal = await client.allow(token, redirect_uri=address)
        assert (refusal.status_code, "location" in refusal.headers) == (400, False)
        assert "not registered" in refusal.text
    for unknown in ("nobody", "", "\0", "http://localhost/client.json"):
        assert "does not know the client" in (await client.allow(token, client_id=unknown)).text


async def test_the_page_says_where_access_really_goes(client):
    for address, destination in [
        (CALLBACK, "client.example"),
        ("https://cli\u0435nt.example/", "xn--clint-1we.example"),
        ("notes://client.example/", "Whichever program opens notes: links"),
    ]:
        await client.register(redirect_uris=[address])
        assert f"<strong>{destination}</strong>" in (await client.page(redirect_uri=address)).text


async def test_only_a_live_token_of_a_person_signs_in_and_a_wrong_one_stores_nothing(store, client, token):
    access_token = (await client.connect(token))["access_token"]
    refusal = await client.allow(access_token)
    assert (refusal.status_code, "wrong or revoked" in refusal.text) == (403, True)
    assert access_token not in refusal.text
    assert await store.database.value("SELECT count(*) FROM grants") == 1


async def test_the_form_works_behind_a_proxy_that_changes_host_but_not_from_another_site(client, token):
    for origin, status in ((PUBLIC, 303), ("https://other.example", 403)):
        response = await client.http.post(client.page_url(), data={"token": token}, headers={"Origin": origin})
        assert response.status_code == status


async def test_a_client_that_asks_for_a_secret_is_told_that_it_has_none(client, token):
    registered = (await client.register(token_endpoint_auth_method="client_secret_post", scope="a")).json()
    assert (registered["token_endpoint_auth_method"], "client_secret" in registered) == ("none", False)
    tokens = await client.connect(token, scope="offline_access")
    assert (await client.refresh(tokens, scope="offline_access")).status_code == 200


async def test_a_registration_that_is_unsafe_large_or_one_of_a_flood_is_refused(client):
    for address in ("http://client.example/", "javascript:alert(1)", f"{CALLBACK}#a", "https://a@client.example/"):
        assert error_of(await client.register(redirect_uris=[address])) == (400, "invalid_redirect_uri")
    assert error_of(await client.register(client_name="x" * 5_000)) == (400, "invalid_client_metadata")
    assert (await client.http.post(client.url("/register"), content="x" * 50_000)).status_code == 413
    statuses = [(await client.register()).status_code for _ in range(2 * REGISTRATIONS_A_MINUTE)]
    assert set(statuses) == {201, 429}


async def test_the_oldest_unused_clients_make_way_and_a_connected_one_stays(store, client, token):
    tokens = await client.connect(token)
    for name in "abcd":
        await store.grants.register(name, "{}", most_unused=2)
    assert [await store.grants.client_metadata(name) for name in "abcd"] == [None, None, "{}", "{}"]
    assert (await client.refresh(tokens)).status_code == 200


@pytest.mark.parametrize("path", ["", "/", "/mcp", "/mcp/"])
def test_the_public_url_may_be_given_with_or_without_its_path(path):
    assert PublicUrl.parse(f"https://Rethread.Example:443{path}") == (PUBLIC, "rethread.example")
    assert PublicUrl.parse(f"http://[::1]:7337{path}") == ("http://[::1]:7337", "::1")


@pytest.mark.parametrize(
    "url", ["", "rethread.example", "http://rethread.example", f"{PUBLIC}/team", f"{PUBLIC}?a", "https://a@b.example"]
)
def test_a_public_url_that_oauth_cannot_use_is_refused(url):
    with pytest.raises(RethreadError, match="--public-url takes"):
        PublicUrl.parse(url)
