"""The viewer as a web application: where it listens, who may call it, and how a request reaches its endpoint."""

import inspect
import secrets
import socket
import zlib
from collections.abc import Callable
from pathlib import Path

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...api import RethreadError
from ...api.calls.access import Access
from ...api.calls.call import Call
from ...api.calls.opening import open_by_prefix
from ...api.service import Service, open_service
from ..guard import Guard
from ..listening import listen
from .corrections import CORRECTIONS
from .files import HEADERS, file_routes
from .notes import NOTE_CORRECTIONS, NOTE_READS
from .reading import READS, Endpoint

_USER = "viewer"
_PORTS = range(20_000, 30_000)  # below those that systems hand out to connections


class Keys:
    """The `token` lasts as long as the process.

    The `ticket` works once. It is for starting a browser, whose arguments other users of the machine can read.
    """

    def __init__(self) -> None:
        self.token, self.ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)

    async def authenticate(self, given: str) -> str | None:
        if secrets.compare_digest(given.encode(), self.ticket.encode()):
            self.ticket = self.token
            return _USER
        return _USER if secrets.compare_digest(given.encode(), self.token.encode()) else None


async def serve_viewer(port: int | None, announce: Callable[[str, Keys], None]) -> None:
    """Until interrupted. `announce` gets the page's address once that can be opened."""
    async with open_service() as service, service.keeping_up():
        with _usual_listener(service.folder) if port is None else listen("127.0.0.1", port) as listener:
            keys = Keys()
            # No access log, since addresses hold what was searched for.
            config = uvicorn.Config(
                create_viewer(service, keys), log_level="warning", access_log=False, lifespan="off", ws="none"
            )
            announce(f"http://127.0.0.1:{listener.getsockname()[1]}/", keys)
            await uvicorn.Server(config).serve([listener])


def _usual_listener(folder: Path) -> socket.socket:
    """Each store has a port of its own, so that a tab or a bookmark leads back. If that is taken, any will do."""
    try:
        return listen("127.0.0.1", _PORTS[zlib.crc32(bytes(folder)) % len(_PORTS)])
    except RethreadError:
        return listen("127.0.0.1", 0)


def create_viewer(service: Service, keys: Keys) -> ASGIApp:
    """The page's own files hold nothing stored, so they need no token."""

    async def session(_request: Request) -> Response:
        return _json({"token": keys.token})

    files = file_routes()
    routes = [
        *files,
        Route("/api/session", session),
        *(_route(service, read, "GET") for read in (*READS, *NOTE_READS)),
        *(_route(service, correction, "POST") for correction in (*CORRECTIONS, *NOTE_CORRECTIONS)),
    ]
    return Guard(Starlette(routes=routes), keys.authenticate, open_paths={route.path for route in files})


def _route(service: Service, endpoint: Endpoint, method: str) -> Route:
    """An endpoint's first parameter says what it needs, and the others are read from the query or the body."""
    first, *parameters = inspect.signature(endpoint).parameters.values()
    fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
    values_type = msgspec.defstruct("Values", [*fields, ("thread", str | None, None)], kw_only=True)

    async def context(thread: str | None) -> Service | Call:
        if first.annotation is Service:
            return service
        if thread is None and first.name != "in_thread":
            return Call(Access(service))
        return await open_by_prefix(Access(service), thread or "", exact=True)

    async def handle(request: Request) -> Response:
        try:
            given = dict(request.query_params) if method == "GET" else msgspec.json.decode(await request.body())
            values = msgspec.structs.asdict(msgspec.convert(given, values_type, strict=False))
            return _json(await endpoint(await context(values.pop("thread")), **values))
        except msgspec.MsgspecError as error:
            return _json({"error": f"This request is not one of the viewer's: {error}."}, 400)
        except RethreadError as error:
            return _json({"error": str(error)}, 400)

    return Route(f"/api/{endpoint.__name__}", handle, methods=[method])


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, HEADERS, "application/json")
