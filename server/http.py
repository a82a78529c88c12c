"""Serving many owners over streamable HTTP."""

import asyncio
import gc
import logging
import math
import signal
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from ..api import RethreadError
from ..api.admin.tokens import create_first_token, is_live
from ..api.service import Service, open_service
from .app import INSTRUCTIONS, create_server
from .guard import Guard, host_name
from .limits import RateLimit
from .listening import listen
from .logs import log_to_stderr, logging_requests
from .oauth.routes import OAuth, open_oauth
from .oauth.urls import PublicUrl
from .stateless import naming_sessions
from .sync import SYNC_PATHS, answer_sync
from .users import User, bearer_user

MAX_BODY_BYTES = 8 * 2**20  # room for the largest note, however its JSON is escaped

_INSTRUCTIONS = (
    f"{INSTRUCTIONS} This server is remote and reads no transcript: it keeps only what append_history sends."
)
_MAX_HEADER_BYTES = 64 * 2**10
_SECONDS_TO_FINISH = 20
_SECONDS_BETWEEN_CHECKS = 0.25

logger = logging.getLogger(__name__)


class _Routes:
    """What lies behind the guard."""

    def __init__(
        self, sessions: StreamableHTTPSessionManager, service: Service, limit: RateLimit, oauth: OAuth | None
    ) -> None:
        self._handle = naming_sessions(sessions.handle_request) if sessions.stateless else sessions.handle_request
        self._service = service
        self._limit = limit
        self._oauth = oauth
        self.open_paths = {"/health", *(oauth.paths if oauth else ())}
        self.stopping = False

    async def authenticate(self, secret: str) -> User | None:
        return await bearer_user(self._service, secret) or (await self._oauth.user(secret) if self._oauth else None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._oauth and scope["path"] in self._oauth.paths:
            await self._oauth.app(scope, receive, send)
        elif answer := await self._own_answer(scope, receive):
            await answer(scope, receive, send)
        elif scope["method"] == "GET":
            await self._stream(scope, receive, send)
        else:
            await self._handle(scope, receive, send)

    async def _own_answer(self, scope: Scope, receive: Receive) -> Response | None:
        if scope["path"] == "/health":
            try:
                await is_live(self._service, 0)
            except RethreadError:
                return PlainTextResponse("The store cannot be read.\n", 503)
            return PlainTextResponse("ok\n")
        if wait := self._limit.take(scope["user"].allowance):
            advice = f"This token is over its limit of {self._limit.per_minute:,} requests a minute. Wait, then retry."
            return PlainTextResponse(advice, 429, {"Retry-After": str(math.ceil(wait))})
        if scope["path"] in SYNC_PATHS:
            return await answer_sync(self._service, Request(scope, receive), lambda: self.stopping)
        if scope["path"].removesuffix("/") != "/mcp":
            return PlainTextResponse("The MCP endpoint is /mcp.", 404)
        return None

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A session's standing stream, which must outlive neither its token nor the server."""
        is_open = False

        async def watch(message: Message) -> None:
            nonlocal is_open
            is_open = message["type"] == "http.response.start" or message.get("more_body", False)
            await send(message)

        streaming = asyncio.create_task(self._handle(scope, receive, watch))
        try:
            while not (await asyncio.wait([streaming], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
                if self.stopping or not await scope["user"].is_live():
                    streaming.cancel()
        finally:
            streaming.cancel()
        if not streaming.cancelled():
            streaming.result()
        if is_open:
            await send({"type": "http.response.body"})


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, routes: _Routes) -> None:
        super().__init__(config)
        self._routes = routes

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own handler would end the process before the store is closed, and cut off replies under way."""

        def stop(*_: object) -> None:
            self._routes.stopping = True

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            logger.info("Serving %s", _url(listener))

    async def on_tick(self, counter: int) -> bool:
        return self._routes.stopping or await super().on_tick(counter)


async def serve_http(
    address: str, port: int, allowed_hosts: Iterable[str], requests_a_minute: int, public_url: str | None
) -> None:
    """Until SIGINT or SIGTERM, after which the calls under way are answered."""
    public = None if public_url is None else PublicUrl.parse(public_url)
    hosts = [address.lower(), *map(_allowed_name, allowed_hosts), *([public.host] if public else [])]
    log_to_stderr()
    with listen(address, port) as listener:
        async with open_service() as service, open_oauth(service, public) as oauth:
            if first := await create_first_token(service):
                url = public.resource if public else _url(listener)
                print(first.instructions(url), flush=True)  # not to the log, which outlives the terminal
            if not ip_address(listener.getsockname()[0]).is_loopback:
                logger.warning("Tokens and history cross the network in the clear, unless a proxy in front adds TLS.")
            server = create_server(service.folder)
            server.instructions = _INSTRUCTIONS
            sessions = StreamableHTTPSessionManager(
                server, max_request_body_size=MAX_BODY_BYTES, stateless=service.is_one_of_many
            )
            routes = _Routes(sessions, service, RateLimit(requests_a_minute), oauth)
            guard = Guard(
                routes,
                routes.authenticate,
                hosts=hosts,
                open_paths=routes.open_paths,
                own_origin=public and public.origin,
                resource_metadata=public and public.metadata_url,
            )
            config = uvicorn.Config(
                logging_requests(guard),
                http="h11",  # httptools, if it happens to be installed, puts no limit on the size of headers
                h11_max_incomplete_event_size=_MAX_HEADER_BYTES,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,  # longer than clients keep an idle connection, so that they close it first
                timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            )
            gc.freeze()  # or each collection would go through all that was imported
            async with sessions.run():
                await _Server(config, routes).serve([listener])
    logger.info("Stopped")


def _allowed_name(given: str) -> str:
    if "*" in given or not (name := host_name(given)):
        raise RethreadError(f"--allow-host takes one name, such as rethread.example.com, not {given!r}.")
    return name


def _url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    address = "localhost" if ip_address(address).is_unspecified else address
    return f"http://{f'[{address}]' if ':' in address else address}:{port}/mcp"
