"""OAuth's endpoints, which need no token, put together from the SDK's."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import httpx2
from mcp.server.auth import routes as sdk
from mcp.server.auth.handlers.metadata import MetadataHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenErrorResponse, TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...api import RethreadError
from ...api.service import Service
from ..limits import RateLimit
from ..users import User
from .consent import ConsentPage
from .documents import Documents, open_documents
from .issuer import Issuer
from .provider import Provider
from .urls import PublicUrl, http_url

REGISTRATIONS_A_MINUTE = 60  # so few that a flood cannot push out a client while its person signs in

_MOST_BODY_BYTES = 32 * 2**10


class OAuth:
    """`app` answers at `paths`, and `user` says who holds an access token."""

    def __init__(self, routes: list[Route], user: Callable[[str], Awaitable[User | None]]) -> None:
        app = Starlette(routes=routes, exception_handlers={RethreadError: _store_failed})
        self.app = RequestBodyLimitMiddleware(app, _MOST_BODY_BYTES)
        self.paths = {route.path for route in routes}
        self.user = user


@asynccontextmanager
async def open_oauth(service: Service, public: PublicUrl | None) -> AsyncIterator[OAuth | None]:
    """None for a server that has not been told its public URL."""
    settings = service.settings.oauth
    if public is None:
        if settings.issuer:
            raise RethreadError("The setting `oauth.issuer` needs the server's own address too. Add --public-url.")
        yield None
    elif settings.issuer:
        async with httpx2.AsyncClient(timeout=5) as http:
            issuer = Issuer(settings, public.resource, http)
            await issuer.discover()
            yield OAuth(_resource_routes(public, settings.issuer, settings.scopes.split()), issuer.user)
    else:
        async with open_documents() as documents:
            provider = Provider(service, public)
            routes = _resource_routes(public, public.origin, []) + _issuer_routes(service, public, provider, documents)
            yield OAuth(routes, provider.user)


def _resource_routes(public: PublicUrl, issuer: str, scopes: list[str]) -> list[Route]:
    """Some clients look for the metadata without the resource's path."""
    [route] = sdk.create_protected_resource_routes(
        http_url(public.resource), [http_url(issuer)], scopes or None, resource_name="Rethread"
    )
    return [route, Route(route.path.removesuffix("/mcp"), route.endpoint, methods=route.methods)]


def _issuer_routes(service: Service, public: PublicUrl, provider: Provider, documents: Documents) -> list[Route]:
    """`create_auth_routes` leaves no way to add to the metadata, to send `iss` or to check `resource`."""
    options, authenticator = ClientRegistrationOptions(enabled=True), ClientAuthenticator(provider)
    metadata = sdk.build_metadata(http_url(public.origin), None, options, RevocationOptions(enabled=True))
    metadata.token_endpoint_auth_methods_supported = metadata.revocation_endpoint_auth_methods_supported = ["none"]
    metadata.client_id_metadata_document_supported = metadata.authorization_response_iss_parameter_supported = True
    tokens, registrations = TokenHandler(provider, authenticator), RegistrationHandler(provider, options)
    limit = RateLimit(REGISTRATIONS_A_MINUTE)

    async def token(request: Request) -> Response:
        if refusal := public.refusal_of(str((await request.form(max_files=0)).get("resource", ""))):
            return tokens.response(TokenErrorResponse(error="invalid_target", error_description=refusal))
        return await tokens.handle(request)

    async def register(request: Request) -> Response:
        if wait := limit.take("anyone"):
            return _unavailable("Too many clients are registering.", 429, {"Retry-After": str(math.ceil(wait))})
        return await registrations.handle(request)

    consent = ConsentPage(service, public, provider, documents)
    return [
        Route("/.well-known/oauth-authorization-server", MetadataHandler(metadata).handle),
        Route(sdk.AUTHORIZATION_PATH, consent.handle, methods=["GET", "POST"]),
        Route(sdk.TOKEN_PATH, token, methods=["POST"]),
        Route(sdk.REGISTRATION_PATH, register, methods=["POST"]),
        Route(sdk.REVOCATION_PATH, RevocationHandler(provider, authenticator).handle, methods=["POST"]),
    ]


async def _store_failed(_request: Request, _error: Exception) -> Response:
    """The error's own text names a path on the server."""
    return _unavailable("The server's store is busy, full or cannot be read.", 503)


def _unavailable(reason: str, status: int, headers: dict[str, str] | None = None) -> Response:
    answer = {"error": "temporarily_unavailable", "error_description": f"{reason} Try again later."}
    return JSONResponse(answer, status, headers)
