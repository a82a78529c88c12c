"""An OAuth client that is driven one step at a time."""

import base64
import hashlib
import socket
from contextlib import contextmanager
from itertools import cycle
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.hosting import hosted

PUBLIC = "https://rethread.example"
CALLBACK = "https://client.example/callback"
PUBLIC_ADDRESS = "11.22.33.44"  # only ever given to a mock transport
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def answer_in(response):
    """What a redirect tells the client."""
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def error_of(response):
    return response.status_code, response.json()["error"]


@contextmanager
def hosted_at_its_public_url():
    """For a client that goes wherever the metadata says."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with hosted("--port", port, "--public-url", f"http://127.0.0.1:{port}") as server:
        yield server


class Steps:
    """Each request goes to the next of the `origins`. Redirects are read, and never followed."""

    def __init__(self, http, *origins, client_id=None, callback=CALLBACK):
        self.http, self.client_id, self.callback = http, client_id, callback
        self._origins = cycle(origin.removesuffix("/mcp") for origin in origins)

    def url(self, path):
        return next(self._origins) + path

    async def register(self, **metadata):
        metadata = {"client_name": "Notes app", "redirect_uris": [self.callback], **metadata}
        response = await self.http.post(self.url("/register"), json=metadata)
        self.client_id = response.json().get("client_id", self.client_id)
        return response

    def page_url(self, **changes):
        query = {"client_id": self.client_id, "redirect_uri": self.callback, "response_type": "code", "state": "a&b é"}
        query |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", **changes}
        return self.url(f"/authorize?{urlencode(query)}")

    async def page(self, **changes):
        return await self.http.get(self.page_url(**changes))

    async def allow(self, token, **changes):
        return await self.http.post(self.page_url(**changes), data={"token": token})

    async def code(self, token, **changes):
        return answer_in(await self.allow(token, **changes))["code"]

    async def exchange(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self.callback}
        return await self.post("/token", **form | {"code_verifier": VERIFIER, **changes})

    async def connect(self, token, **changes):
        """The tokens that signing in ends with."""
        return (await self.exchange(await self.code(token, **changes))).raise_for_status().json()

    async def refresh(self, tokens, **changes):
        return await self.post("/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes)

    async def post(self, path, **form):
        return await self.http.post(self.url(path), data={"client_id": self.client_id, **form})

    async def knock(self, token):
        """Past the guard, a path that does not exist gives 404."""
        return await self.http.get(self.url("/nowhere"), headers={"Authorization": f"Bearer {token}"})

    async def is_let_in(self, tokens):
        return {404: True, 401: False}[(await self.knock(tokens["access_token"])).status_code]
