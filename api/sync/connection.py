"""Reaching the server over HTTP."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from typing import Protocol
from urllib.parse import urlsplit

import httpx2

from ...storage.errors import RethreadError
from .attempts import OfflineError
from .messages import (
    LONGEST_WAIT_SECONDS,
    MAX_COMPRESSED_BYTES,
    DamagedError,
    Reply,
    Request,
    VersionError,
    decode,
    encode,
)

_SECONDS_TO_CONNECT = 10
_SECONDS_TO_ANSWER = 120
_SECONDS_TO_FORGET = 1800  # the server rewrites its store before it answers

_UNTRUSTED = "has a certificate that this machine does not trust. If you signed it yourself, name it in SSL_CERT_FILE."
_REFUSALS = {
    400: "found a batch damaged, and stored none of it. Try again; if it recurs, run `rethread doctor`.",
    401: "refused the token: it is wrong or revoked. Make one there with `rethread token create`, and join again.",
    403: "does not let this token sync. Make one there with `rethread token create`, for any owner but `local`.",
    404: "has no sync there. Check the address; if it is right, upgrade Rethread on the server.",
    413: f"or a proxy before it refused a batch as too large. Let it take {MAX_COMPRESSED_BYTES // 2**20} MB.",
    421: "does not answer to that name. Start it with --allow-host.",
    429: "says that this token makes too many requests. Try again in a minute.",
}


class RevokedError(RethreadError):
    """The server does not know the token."""


class Server(Protocol):
    async def exchange(self, request: Request) -> Reply: ...


def check_url(given: str) -> str:
    """The server's address, from that or from its MCP endpoint's."""
    try:
        parts = urlsplit(given.strip())
        is_plain = parts.hostname and parts.port != 0 and not (parts.username or parts.password or parts.query)
        httpx2.URL(given.strip())
    except (ValueError, httpx2.InvalidURL):
        parts, is_plain = urlsplit(""), False
    if not is_plain or parts.scheme not in ("http", "https"):
        raise RethreadError("Give the server's address, such as https://rethread.example.com, with no token in it.")
    if parts.scheme == "http" and not _is_loopback(given):
        raise RethreadError("Plain HTTP would show your token and history to the network. Use an https:// address.")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/mcp')}"


def _is_loopback(url: str) -> bool:
    host = urlsplit(url.strip()).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class HttpServer:
    def __init__(self, url: str, client: httpx2.AsyncClient) -> None:
        self._url = url
        self._client = client

    async def exchange(self, request: Request) -> Reply:
        seconds = _SECONDS_TO_FORGET if request.forget else _SECONDS_TO_ANSWER
        return await self._post("sync", request, seconds)

    async def wait(self, request: Request) -> None:
        """For a while, or until the server has something new."""
        await self._post("sync/wait", request, 2 * LONGEST_WAIT_SECONDS)

    async def _post(self, path: str, request: Request, seconds: float) -> Reply:
        server, timeout = f"The server {self._url}", httpx2.Timeout(seconds, connect=_SECONDS_TO_CONNECT)
        body = await asyncio.to_thread(encode, request)
        try:
            response = await self._client.post(f"{self._url}/{path}", content=body, timeout=timeout)
        except httpx2.HTTPError as error:
            reason = str(error) if isinstance(error, httpx2.ConnectError) else type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in reason:
                raise RethreadError(f"{server} {_UNTRUSTED} ({reason})") from None
            raise OfflineError(f"{server} cannot be reached ({reason}). Nothing is lost; try again later.") from None
        if 300 <= (status := response.status_code) < 400:
            raise RethreadError(f"{server} redirects, and the token follows no redirect. Give the final address.")
        if status in _REFUSALS:
            raise (RevokedError if status == 401 else RethreadError)(f"{server} {_REFUSALS[status]}")
        if status != 200:
            raise OfflineError(f"{server} answered with HTTP {status}. Try again later, or see its log.")
        try:
            return await asyncio.to_thread(decode, response.content, Reply)
        except VersionError as error:
            older = "on this machine" if error.is_newer else "on the server"
            raise RethreadError(f"{server} has another version. {error} Upgrade Rethread {older}.") from None
        except DamagedError as error:
            raise damaged_reply(error) from None


def damaged_reply(error: RethreadError) -> RethreadError:
    return RethreadError(
        f"The server's answer is damaged ({str(error).rstrip('.')}), so none of it was stored. "
        "Check the address, and try again."
    )


@asynccontextmanager
async def connected(url: str, token: str) -> AsyncIterator[HttpServer]:
    url = check_url(url)
    if not (token.isascii() and token.isprintable()) or not token or " " in token:
        raise RethreadError("That is no token. `rethread token create` on the server makes one.")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/zstd", "Accept-Encoding": "identity"}
    # Loading certificates is slow. Plain HTTP needs none, and must pass through no proxy.
    is_secure = url.startswith("https:")
    client = await asyncio.to_thread(
        httpx2.AsyncClient, headers=headers, follow_redirects=False, trust_env=is_secure, verify=is_secure
    )
    async with client:
        yield HttpServer(url, client)
