"""Where the viewer is found: on the same port at each run, under a name that is new at each run.

While it is stopped, another user of the machine can serve a page on that port. A browser keeps what each name served
apart, and the next name cannot be guessed, so such a page never shares an origin with a token that works.
"""

import errno
import platform
import secrets
import socket
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...api import RethreadError
from ..guard import host_name
from ..listening import listen

_PORTS = range(20_000, 30_000)  # below those that systems hand out to connections
_DOMAIN = ".localhost"  # whose names a browser takes for this machine, without asking DNS
_FIRST_MACOS_WITH_NAMES = 26


@contextmanager
def new_origin(folder: Path, port: int | None) -> Iterator[tuple[str, list[socket.socket]]]:
    """A host's name, and its listeners. Each store has a port of its own. If that is taken, any will do."""
    with ExitStack() as stack:
        if not _browsers_know_the_domain():  # so the port must be what is new
            yield "127.0.0.1", [stack.enter_context(listen("127.0.0.1", port or 0))]
            return
        try:
            listeners = _listen_on_both(_PORTS[zlib.crc32(bytes(folder)) % len(_PORTS)] if port is None else port)
        except RethreadError:
            if port:
                raise
            listeners = _listen_on_both(0)
        yield f"rethread-{secrets.token_hex(8)}{_DOMAIN}", [*map(stack.enter_context, listeners)]


def _browsers_know_the_domain() -> bool:
    """Safari leaves it to macOS, whose older versions leave it to DNS."""
    if not (macos := platform.mac_ver()[0].partition(".")[0]):
        return True
    try:
        return int(macos) >= _FIRST_MACOS_WITH_NAMES and socket.gethostbyname(f"rethread{_DOMAIN}") == "127.0.0.1"
    except OSError:
        return False


def _listen_on_both(port: int) -> list[socket.socket]:
    """A browser tries the name over IPv6 first, so nobody else may have the port there."""
    first = listen("127.0.0.1", port)
    try:
        return [first, listen("::1", first.getsockname()[1])]
    except RethreadError as error:
        if getattr(error.__cause__, "errno", None) in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):  # there is no IPv6
            return [first]
        first.close()
        raise


def leading_on(app: ASGIApp, name: str) -> ASGIApp:
    """Send a browser that asks for an earlier run's page to this run's. It keeps what follows the "#"."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        asked = host_name(request.headers.get("host", "")) or ""
        if scope["path"] == "/" and asked.endswith(_DOMAIN) and asked != name:
            await RedirectResponse(request.url.replace(hostname=name))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return handle
