"""A company's own issuer, played by a server on loopback."""

import asyncio
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import get_default_algorithms

from rethread.api.settings import OAuthSettings
from rethread.server.guard import TokenRefused
from rethread.server.oauth import issuer as verifying
from tests.agents import rethread
from tests.hosting import hosted, remote, web
from tests.server.test_http import open_session, request
from tests.signing_in import PUBLIC, Steps

RESOURCE = f"{PUBLIC}/mcp"
OPENID = "/staff/.well-known/openid-configuration"


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200 if self.path in self.server.pages else 404)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.pages.get(self.path)).encode())

    def log_message(self, *_):
        pass


class Company(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pages)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}/staff", []
        self.pages = {OPENID: {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}}
        self.publish("first", "ES256", ec.generate_private_key(ec.SECP256R1()))

    def publish(self, key_id, algorithm, key):
        self.signing = {"key": key, "algorithm": algorithm, "headers": {"kid": key_id}}
        public = get_default_algorithms()[algorithm].to_jwk(key.public_key(), as_dict=True)
        self.pages["/staff/keys"] = {"keys": [public | {"kid": key_id}]}

    def token(self, signing=None, **changes):
        claims = {"iss": self.url, "aud": RESOURCE, "exp": time.time() + 600, "sub": "ada", **changes}
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(present, **self.signing | (signing or {}))


@pytest.fixture
def company(monkeypatch):
    with Company() as company:
        threading.Thread(target=company.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("RETHREAD_OAUTH_ISSUER", company.url)
        yield company
        company.shutdown()


@pytest.fixture
async def trusting(company):
    async with httpx2.AsyncClient() as http:

        async def trusting(**settings):
            issuer = verifying.Issuer(OAuthSettings(issuer=company.url, **settings), RESOURCE, http)
            await issuer.discover()
            return issuer

        yield trusting


async def test_clients_are_sent_to_the_issuer_and_only_its_sound_tokens_get_in(company, token, monkeypatch):
    monkeypatch.setenv("RETHREAD_OAUTH_SCOPES", "notes offline_access")
    with hosted("--public-url", PUBLIC) as server:
        async with web() as http:
            client = Steps(http, server.url)
            resource = (await http.get(client.url("/.well-known/oauth-protected-resource/mcp"))).json()
            assert resource["authorization_servers"] == [company.url]
            assert resource["scopes_supported"] == ["notes", "offline_access"]
            assert (await client.page()).status_code == 401
            for good in (token, company.token(), company.token(aud=["other", RESOURCE])):
                assert (await client.knock(good)).status_code == 404
            for bad, reason in [
                (company.token(aud="https://other.example/mcp"), "for another server"),
                (company.token(iss=f"{company.url}/"), "another issuer"),
                (company.token(exp=time.time() - 60), "expired"),
                *((company.token(**{claim: None}), "lacks") for claim in ("exp", "aud", "iss")),
                *((company.token(sub=sub), "does not name its owner") for sub in (None, "", "a\n", "x" * 300)),
                (company.token(nbf=time.time() + 600), "wrong"),
                (company.token({"key": ec.generate_private_key(ec.SECP256R1())}), "wrong"),
                (company.token({"key": None, "algorithm": "none"}), "wrong"),
                (company.token({"key": "k" * 32, "algorithm": "HS256"}), "wrong"),
                ("a.b.c", "wrong"),
            ]:
                refusal = await client.knock(bad)
                assert (refusal.status_code, reason in refusal.text) == (401, True), reason


async def test_a_claim_names_an_owner_apart_from_local_and_from_every_plain_one(company, token):
    with hosted("--public-url", PUBLIC) as server:
        secrets = {"plain": token, **{sub: company.token(sub=sub) for sub in ("ada", "Ada", "local", "idp|7")}}
        for name, secret in secrets.items():
            async with remote(server.url, secret, thread="work") as agent:
                await agent.refused("read_note", path="plan.md")
                await agent.write_note(path="plan.md", text=f"Written by {name}.")
        owner = f"{company.url}#sub=idp|7"
        on_purpose = rethread("token", "create", "--owner", owner).stdout.split()[0]
        async with remote(server.url, on_purpose, thread="work") as agent:
            assert "Written by idp|7." in await agent.read_note(path="plan.md")
    assert re.findall("^Written by.*", rethread("export", "--owner", owner).stdout, re.MULTILINE) == [
        "Written by idp|7."
    ]


@pytest.mark.sqlite
async def test_a_session_outlasts_its_token_but_a_stream_does_not_and_others_cannot_use_it(company):
    with hosted("--public-url", PUBLIC) as server:
        async with web(company.token()) as http:
            session = await open_session(http, server.url)
        async with web(company.token(exp=time.time() - 22)) as http, asyncio.timeout(60):
            assert (await http.get(server.url, headers=session)).status_code == 200
        for sub, status in (("ada", 200), ("ben", 404)):
            async with web(company.token(sub=sub)) as http:
                assert (await http.post(server.url, json=request("tools/list"), headers=session)).status_code == status


async def test_an_email_address_names_the_owner_only_once_verified(company, trusting):
    issuer, claims = await trusting(owner_claim="email", audience="notes"), {"aud": "notes", "email": "a@b.example"}
    assert (await issuer.user(company.token(**claims, email_verified=True))).owner == f"{company.url}#email=a@b.example"
    with pytest.raises(TokenRefused, match="verified"):
        await issuer.user(company.token(**claims, email_verified="false"))


async def test_keys_are_fetched_seldom_follow_a_change_and_outlast_an_outage(company, trusting, monkeypatch):
    company.pages["/.well-known/oauth-authorization-server/staff"] = company.pages.pop(OPENID)
    issuer, old = await trusting(), company.token()
    company.publish("second", "RS256", rsa.generate_private_key(65537, 2048))
    monkeypatch.setattr(verifying, "SECONDS_BETWEEN_FETCHES", 600)
    assert await issuer.user(old)
    assert not await issuer.user(company.token())
    assert company.requests.count("/staff/keys") == 1

    monkeypatch.setattr(verifying, "SECONDS_BETWEEN_FETCHES", -1)
    monkeypatch.setattr(verifying, "SECONDS_KEYS_LAST", -1)
    assert not await issuer.user(old)
    company.pages.clear()
    assert await issuer.user(company.token())


def test_a_server_whose_issuer_is_set_wrongly_says_so_and_does_not_start(company):
    def refusal(*options):
        return rethread("serve", "--http", "--port", 0, *options, check=False).stderr

    assert "Add --public-url" in refusal()
    company.pages[OPENID]["issuer"] += "/"
    assert f"calls itself '{company.url}/'" in refusal("--public-url", PUBLIC)
    company.pages.clear()
    assert "Cannot get the keys" in refusal("--public-url", PUBLIC)
