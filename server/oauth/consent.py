"""The page on which a person lets a client in, by giving a token.

The form posts back to the same address, where the SDK checks the request again. So nothing is kept between the two,
and nothing is stored until the token is right.
"""

import asyncio
import re
from html import escape
from pathlib import Path
from string import Template
from typing import Any, cast

from mcp.server.auth.handlers.authorize import AuthorizationErrorResponse, AuthorizationHandler
from mcp.server.auth.provider import AuthorizationParams, AuthorizeError, construct_redirect_uri
from pydantic import AnyUrl
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from ...api.admin.grants import Consent, sign_in
from ...api.service import Service
from .clients import OAuthClient
from .documents import BadDocument, Documents, is_document_url
from .provider import Provider
from .urls import PublicUrl, is_loopback

SECONDS_AFTER_A_WRONG_TOKEN = 1

_HEADERS = {
    # With `form-action`, browsers would block the redirect to the client.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with none at all, the form's Origin would be null
    "Cache-Control": "no-store",
}
_UNKNOWN_CLIENT = "This server does not know the client. Remove the server from the client, then add it again."
_WRONG_TOKEN = "That token is wrong or revoked. Check that you pasted all of it, and try again."


class _Visit:
    """The provider for one run of the SDK's handler. It has `params` if the handler found the request sound."""

    def __init__(self, client: OAuthClient, public: PublicUrl) -> None:
        self._client = client
        self._public = public
        self.params: AuthorizationParams | None = None

    async def get_client(self, client_id: str) -> OAuthClient:
        return self._client

    async def authorize(self, client: OAuthClient, params: AuthorizationParams) -> str:
        if refusal := self._public.refusal_of(params.resource):
            raise AuthorizeError("invalid_target", refusal)
        if not re.fullmatch(r"[A-Za-z0-9_-]{43}", params.code_challenge):
            raise AuthorizeError("invalid_request", "code_challenge must be a SHA-256 hash in unpadded base64url.")
        self.params = params
        return ""


class ConsentPage:
    def __init__(self, service: Service, public: PublicUrl, provider: Provider, documents: Documents) -> None:
        self._service = service
        self._public = public
        self._provider = provider
        self._documents = documents
        self._templates = {
            path.stem: Template(path.read_text(encoding="utf-8")) for path in Path(__file__).parent.glob("*.html")
        }

    async def handle(self, request: Request) -> Response:
        client_id = request.query_params.get("client_id", "")
        find = self._documents.client if is_document_url(client_id) else self._provider.get_client
        try:
            client = await find(client_id)
        except BadDocument as error:
            return self._refusal(str(error))
        if client is None:
            return self._refusal(_UNKNOWN_CLIENT)
        visit = _Visit(client, self._public)
        checked = await AuthorizationHandler(cast(Any, visit)).handle(Request({**request.scope, "method": "GET"}))
        if visit.params and request.method == "POST":
            return await self._decide(request, client, visit.params)
        if visit.params:
            return self._question(client, visit.params)
        if address := checked.headers.get("location"):
            return self._back_to(address)
        return self._refusal(
            AuthorizationErrorResponse.model_validate_json(bytes(checked.body)).error_description or ""
        )

    async def _decide(self, request: Request, client: OAuthClient, params: AuthorizationParams) -> Response:
        async with request.form(max_files=0) as form:
            is_denied, secret = "deny" in form, str(form.get("token", "")).strip()
        address = str(params.redirect_uri)
        if is_denied:
            return self._back_to(address, error="access_denied", state=params.state)
        consent = Consent(
            client_id=client.client_id,
            client_name=client.name,
            resource=self._public.resource,
            scope=" ".join(params.scopes or ()),
            redirect_uri=address,
            redirect_was_given=params.redirect_uri_provided_explicitly,
            code_challenge=params.code_challenge,
        )
        if code := await sign_in(self._service, secret, consent):
            return self._back_to(address, code=code, state=params.state)
        # A lock-out would let a stranger shut everyone out, and 256 random bits need none.
        await asyncio.sleep(SECONDS_AFTER_A_WRONG_TOKEN)
        return self._question(client, params, _WRONG_TOKEN)

    def _back_to(self, address: str, **answer: str | None) -> Response:
        return RedirectResponse(construct_redirect_uri(address, **answer, iss=self._public.origin), 303, _HEADERS)

    def _question(self, client: OAuthClient, params: AuthorizationParams, problem: str = "") -> Response:
        url = params.redirect_uri
        return self._page(
            "question",
            403 if problem else 200,
            title="Connect a client",
            name=client.name or (client.client_id if is_document_url(client.client_id) else "(it gave no name)"),
            destination=_destination(url),
            address=str(url),
            problem=problem,
            is_invalid=str(bool(problem)).lower(),
        )

    def _refusal(self, reason: str) -> Response:
        return self._page("refusal", 400, title="This client cannot connect", reason=reason)

    def _page(self, template: str, status: int, **texts: str) -> Response:
        escaped = {name: escape(text) for name, text in {**texts, "server": self._public.host}.items()}
        content = self._templates[template].substitute(escaped)
        return HTMLResponse(self._templates["page"].substitute(escaped, content=content), status, _HEADERS)


def _destination(url: AnyUrl) -> str:
    """The host in a program's own scheme says nothing of who gets the link."""
    if url.scheme == "https":
        return url.host or ""
    return "A program on this computer" if is_loopback(url) else f"Whichever program opens {url.scheme}: links"
