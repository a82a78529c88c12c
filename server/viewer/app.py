"""The viewer as a web application: who may call it, and how a request reaches its endpoint."""

import inspect
from collections.abc import Callable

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
from .corrections import CORRECTIONS
from .files import HEADERS, file_routes
from .keys import Keys
from .notes import NOTE_CORRECTIONS, NOTE_READS
from .origin import leading_on, new_origin
from .reading import READS, Endpoint


async def serve_viewer(port: int | None, announce: Callable[[str, Keys], None]) -> None:
    """Until interrupted. `announce` gets the page's address once that can be opened."""
    async with open_service() as service, service.keeping_up():
        with new_origin(service.folder, port) as (name, listeners):
            keys = Keys(service.folder)
            # No access log, since addresses hold what was searched for.
            config = uvicorn.Config(
                create_viewer(service, keys, name), log_level="warning", access_log=False, lifespan="off", ws="none"
            )
            announce(f"http://{name}:{listeners[0].getsockname()[1]}/", keys)
            await uvicorn.Server(config).serve(listeners)


def create_viewer(service: Service, keys: Keys, name: str) -> ASGIApp:
    """The page's own files hold nothing stored, so they need no token."""

    async def session(_request: Request) -> Response:
        return _json(keys, {"token": keys.token, "proof": keys.proof, "seal": keys.seal})

    files = file_routes()
    routes = [
        *files,
        Route("/api/session", session),
        *(_route(service, keys, read, "GET") for read in (*READS, *NOTE_READS)),
        *(_route(service, keys, correction, "POST") for correction in (*CORRECTIONS, *NOTE_CORRECTIONS)),
    ]
    guard = Guard(Starlette(routes=routes), keys.authenticate, hosts=[name], open_paths={route.path for route in files})
    return leading_on(guard, name)


def _route(service: Service, keys: Keys, endpoint: Endpoint, method: str) -> Route:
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
            return _json(keys, await endpoint(await context(values.pop("thread")), **values))
        except msgspec.MsgspecError as error:
            return _json(keys, {"error": f"This request is not one of the viewer's: {error}."}, 400)
        except RethreadError as error:
            return _json(keys, {"error": str(error)}, 400)

    return Route(f"/api/{endpoint.__name__}", handle, methods=[method])


def _json(keys: Keys, value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, HEADERS | {"Viewer-Proof": keys.proof}, "application/json")
