"""What every HTTP request passes first: checks of its Host, its Origin and its bearer token."""

from collections.abc import Awaitable, Callable, Container, Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ..api import BusyError, RethreadError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")

Authenticate = Callable[[str], Awaitable[object | None]]


class TokenRefused(Exception):
    """`authenticate` knows the token, and can tell its holder why it does not work."""


class Guard:
    """`authenticate` gives the user that a token stands for, or None. The app finds it in `scope["user"]`.

    `hosts` are the names, beside loopback's, that the server answers to on any port. `open_paths` need no token.
    `own_origin` is that of the server's pages, for a proxy that changes Host. A 401 names the `resource_metadata`.
    """

    def __init__(
        self,
        app: ASGIApp,
        authenticate: Authenticate,
        *,
        hosts: Iterable[str] = (),
        open_paths: Container[str] = (),
        own_origin: str | None = None,
        resource_metadata: str | None = None,
    ) -> None:
        self._app = app
        self._authenticate = authenticate
        self._hosts = {*LOOPBACK_NAMES, *hosts}
        self._open_paths = open_paths
        self._own_origin = own_origin
        self._resource_metadata = resource_metadata

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else await self._refusal(scope)
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = ",".join(headers.getlist("host")).lower()
        # A page that points its own name at this address still sends that name.
        if host_name(host) not in self._hosts:
            return PlainTextResponse("This server does not answer to that Host. Use a name that it was given.", 421)
        own_origins = (f"http://{host}", f"https://{host}", self._own_origin)
        if any(origin.lower() not in own_origins for origin in headers.getlist("origin")):
            return PlainTextResponse("Pages from another origin may not call this server.", 403)
        if scope["path"] in self._open_paths:
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            scope["user"] = await self._authenticate(token.strip()) if scheme.lower() == "bearer" else None
        except TokenRefused as refusal:
            return self._challenge(str(refusal))
        except BusyError:
            return PlainTextResponse("The server's database is away. Try again shortly.", 503, {"Retry-After": "1"})
        except RethreadError:  # whose text names a path on the server
            return PlainTextResponse("The server's store was moved or cannot be read. Restart the server.", 503)
        if scope["user"] is None:
            return self._challenge("The token is missing, wrong or revoked.")
        return None

    def _challenge(self, reason: str) -> Response:
        advice, challenge = "Send a valid one as `Authorization: Bearer TOKEN`", "Bearer"
        if self._resource_metadata:
            advice += ", or sign in with OAuth"
            challenge += f' resource_metadata="{self._resource_metadata}"'
        return PlainTextResponse(f"{reason} {advice}.", 401, {"WWW-Authenticate": challenge})


def host_name(authority: str) -> str | None:
    """The name in `name` or `name:port`, in lower case; None if it is anything else."""
    try:
        parts = urlsplit(f"//{authority}")
        is_plain = parts.netloc == authority and parts.username is None and parts.port != 0
    except ValueError:
        return None
    return parts.hostname if is_plain else None
