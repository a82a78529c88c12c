"""The viewer as a web application: its files, its headers, and who may call it."""

import inspect
import secrets
from collections.abc import Awaitable, Callable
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
from .endpoints import READS, THREAD_READS, THREAD_WRITES, Endpoint

_USER = "viewer"
_STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`, which on Windows takes whatever the registry says.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Request], Awaitable[Response]]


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


async def serve_viewer(port: int, announce: Callable[[str, Keys], None]) -> None:
    """Until interrupted. `announce` gets the page's address once that can be opened. Port 0 is any free one."""
    with listen("127.0.0.1", port) as listener:
        async with open_service() as service, service.keeping_up():
            keys = Keys()
            # No access log, since addresses hold what was searched for.
            config = uvicorn.Config(
                create_viewer(service, keys), log_level="warning", access_log=False, lifespan="off", ws="none"
            )
            announce(f"http://127.0.0.1:{listener.getsockname()[1]}/", keys)
            await uvicorn.Server(config).serve([listener])


def create_viewer(service: Service, keys: Keys) -> ASGIApp:
    """The page's own files hold nothing stored, so they need no token."""
    files = {f"/static/{path.name}": path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}
    files["/"] = files.pop("/static/index.html")

    async def session(_request: Request) -> Response:
        return _json({"token": keys.token})

    routes = [
        *(Route(address, _file(path)) for address, path in files.items()),
        Route("/api/session", session),
        *(_route(service, read, needs_thread=False) for read in READS),
        *(_route(service, read) for read in THREAD_READS),
        *(_route(service, write, "POST") for write in THREAD_WRITES),
    ]
    return Guard(Starlette(routes=routes), keys.authenticate, open_paths=files)


def _file(path: Path) -> Handler:
    response = Response(path.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])

    async def handle(_request: Request) -> Response:
        return response

    return handle


def _route(service: Service, endpoint: Endpoint, method: str = "GET", *, needs_thread: bool = True) -> Route:
    _, *parameters = inspect.signature(endpoint).parameters.values()
    fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
    query_type = msgspec.defstruct("Query", fields)

    async def handle(request: Request) -> Response:
        try:
            query = msgspec.convert(dict(request.query_params), query_type, strict=False)
            access, thread = Access(service), request.query_params.get("thread", "")
            call = await open_by_prefix(access, thread) if thread or needs_thread else Call(access)
            return _json(await endpoint(call, **msgspec.structs.asdict(query)))
        except msgspec.ValidationError as error:
            return _json({"error": f"This address is not one of the viewer's: {error}."}, 400)
        except RethreadError as error:
            return _json({"error": str(error)}, 400)

    return Route(f"/api/{endpoint.__name__}", handle, methods=[method])


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS, "application/json")
