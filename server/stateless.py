"""Sessions of the older protocol that any of several servers can carry on.

All that Rethread needs of a session is the client's name, so the session's id is that name, and nothing is kept.
"""

import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress
from urllib.parse import quote, unquote

import msgspec
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADER = "mcp-session-id"
_MOST_BYTES_READ = 2**16  # of a request that may be `initialize`
_LONGEST_NAME = 100


def naming_sessions(app: ASGIApp) -> Callable[[Scope, Receive, Send], Coroutine[None, None, None]]:
    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()

        async def receive_and_keep() -> Message:
            message = await receive()
            body.extend(message.get("body", b"")[: _MOST_BYTES_READ - len(body)])
            return message

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start" and (name := _introduced_as(body)):
                MutableHeaders(scope=message)[_HEADER] = f"{secrets.token_hex(8)}:{quote(name[:_LONGEST_NAME])}"
            await send(message)

        await app(scope, receive_and_keep, send_with_id)

    return handle


def client_name_in(headers: Headers) -> str:
    return unquote(headers.get(_HEADER, "").partition(":")[2])


def _introduced_as(body: bytearray) -> str:
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        match msgspec.json.decode(body) if b"initialize" in body else None:
            case {"method": "initialize", "params": {"clientInfo": {"name": str(name)}}}:
                return name
    return ""
