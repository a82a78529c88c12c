"""Clients that are known by the URL of their description. Names and sites are mocked, so nothing leaves the process."""

import asyncio
import gzip
import json
import socket
from types import SimpleNamespace

import httpx2
import pytest

from rethread.api.service import open_service
from rethread.server.oauth import documents
from rethread.server.oauth.routes import open_oauth
from rethread.server.oauth.urls import PublicUrl
from tests.signing_in import CALLBACK, PUBLIC, PUBLIC_ADDRESS, Steps

CLIENT_ID = "https://client.example/oauth/client.json"
DOCUMENT = {"client_id": CLIENT_ID, "client_name": "Notes app", "redirect_uris": [CALLBACK]}


def served(content, status=200, **headers):
    body = content if isinstance(content, bytes) else json.dumps(content).encode()
    return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(body))


@pytest.fixture
def site(monkeypatch):
    site = SimpleNamespace(addresses=[PUBLIC_ADDRESS], answer=lambda: served(DOCUMENT), requests=[])

    def addresses_of(host):
        if not site.addresses:
            raise socket.gaierror
        return site.addresses

    def answer(request):
        site.requests.append(request)
        return site.answer()

    monkeypatch.setattr(documents, "addresses_of", addresses_of)
    monkeypatch.setattr(documents, "new_transport", lambda: httpx2.MockTransport(answer))
    return site


@pytest.fixture
async def client(site, token):
    async with (
        open_service() as service,
        open_oauth(service, PublicUrl.parse(PUBLIC)) as oauth,
        httpx2.AsyncClient(transport=httpx2.ASGITransport(oauth.app)) as http,
    ):
        yield Steps(http, PUBLIC, client_id=CLIENT_ID)


async def test_the_document_comes_from_the_address_that_was_checked_and_only_for_the_page(site, client, token):
    site.addresses = ["127.0.0.1", PUBLIC_ADDRESS]
    assert "Notes app" in (await client.page()).text
    [request] = site.requests
    assert request.url == f"https://{PUBLIC_ADDRESS}/oauth/client.json"
    assert request.headers["Host"] == request.extensions["sni_hostname"] == "client.example"
    assert "not registered" in (await client.page(redirect_uri="http://localhost:50123/callback")).text
    code = await client.code(token)
    site.addresses = []
    assert (await client.refresh((await client.exchange(code)).json())).is_success


async def test_a_client_that_prefers_its_key_but_can_do_without_connects(site, client, token):
    methods = {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"]}
    site.answer = lambda: served(DOCUMENT | methods)
    assert await client.connect(token)


async def test_a_bad_document_is_refused_with_its_reason(site, client, token):
    for response, reason in [
        (served(DOCUMENT | {"client_id": "https://other.example/client.json"}), "another client"),
        (served(DOCUMENT | {"token_endpoint_auth_method": "private_key_jwt"}), "token method"),
        (served(DOCUMENT | {"client_name": "x" * documents.MOST_BYTES}), "too large"),
        (served([DOCUMENT]), "not valid"),
        (served(gzip.compress(json.dumps(DOCUMENT).encode()), **{"Content-Encoding": "gzip"}), "not valid"),
        (served(b"", 302, Location=f"{CLIENT_ID}?moved"), "answered 302"),
    ]:
        site.answer, site.requests = lambda response=response: response, []
        refusal = await client.allow(token)
        assert (refusal.status_code, reason in refusal.text, len(site.requests)) == (400, True, 1)


async def test_nothing_is_fetched_but_plain_https_at_a_public_address(site, client):
    for client_id in (
        *("http://client.example/a", "https://client.example:8443/a", "https://client.example/"),
        *("https://a@client.example/a", "https://client.example/b/../a", "https://client.example/a#b"),
    ):
        assert "does not know the client" in (await client.page(client_id=client_id)).text
    for address in (
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "100.64.1.2", "224.1.2.3"),
        *("::1", "fd12::1", "fe80::1", "fec0::1", "::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::"),
    ):
        site.addresses = [address]
        assert "could not fetch" in (await client.page()).text
    assert site.requests == []


async def test_a_site_that_never_answers_is_given_up(site, client, monkeypatch):
    monkeypatch.setattr(documents, "SECONDS", 0.05)
    site.answer = asyncio.Event().wait
    assert "could not fetch" in (await client.page()).text


async def test_with_no_way_to_the_internet_only_a_program_on_the_persons_computer_connects(site, client, token):
    site.addresses = []
    assert (await client.allow(token)).status_code == 400
    client.callback = "http://localhost:50123/callback"
    assert await client.connect(token)
