"""Client id metadata documents: a client's id is the URL of its description, which a stranger thus chooses."""

import asyncio
import socket
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from ipaddress import ip_address

import httpx2
from pydantic import AnyUrl, BaseModel

from .clients import OAuthClient, UnreadClient
from .urls import has_login

MOST_BYTES = 16 * 2**10
SECONDS = 5

_MOST_ID_CHARACTERS = 500


class BadDocument(Exception):
    """Its message is for the person who is signing in."""


class _Document(BaseModel):
    client_id: str
    client_name: str = ""
    redirect_uris: list[AnyUrl]
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: list[str] = []  # where ChatGPT says that it can do without its key


def is_document_url(client_id: str) -> bool:
    """HTTPS on its usual port, with a path, and written in the one way that it will be fetched."""
    try:
        url = AnyUrl(client_id)
    except ValueError:
        return False
    is_plain = str(url) == client_id and len(client_id) <= _MOST_ID_CHARACTERS and url.fragment is None
    return is_plain and (url.scheme, url.port) == ("https", 443) and url.path != "/" and not has_login(url)


class Documents:
    """A bare transport follows no redirect, keeps no cookie and uses no proxy."""

    def __init__(self, transport: httpx2.AsyncBaseTransport, lookups: ThreadPoolExecutor) -> None:
        self._transport = transport
        self._lookups = lookups

    async def client(self, client_id: str) -> OAuthClient:
        try:
            async with asyncio.timeout(SECONDS):
                document = _Document.model_validate_json(await self._fetch(httpx2.URL(client_id)))
        except (OSError, httpx2.TransportError):
            return UnreadClient(client_id=client_id)
        except (ValueError, httpx2.InvalidURL):
            raise BadDocument("The client's description is not valid.") from None
        if document.client_id != client_id:
            raise BadDocument("The client's description is that of another client.")
        if "none" not in (document.token_endpoint_auth_method, *document.token_endpoint_auth_methods_supported):
            raise BadDocument('The client cannot use the token method "none", which is the only one here.')
        return OAuthClient(client_id=client_id, client_name=document.client_name, redirect_uris=document.redirect_uris)

    async def _fetch(self, url: httpx2.URL) -> bytes:
        """From the very address that was checked, since a second look-up could give another."""
        host = url.raw_host.decode()
        addresses = await asyncio.get_running_loop().run_in_executor(self._lookups, addresses_of, host)
        for address in filter(_is_public, addresses):
            request = httpx2.Request(
                "GET",
                url.copy_with(host=address),
                headers={"Host": url.netloc.decode(), "Accept": "application/json", "User-Agent": "Rethread"},
                extensions={"sni_hostname": host, "timeout": {"connect": SECONDS / 2}},
            )
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await _body(await self._transport.handle_async_request(request))
        raise ConnectionError


@asynccontextmanager
async def open_documents() -> AsyncIterator[Documents]:
    """Look-ups get threads of their own, so that slow ones hold up no search."""
    lookups = ThreadPoolExecutor(4)
    try:
        async with new_transport() as transport:
            yield Documents(transport, lookups)
    finally:
        lookups.shutdown(wait=False, cancel_futures=True)


def new_transport() -> httpx2.AsyncBaseTransport:
    """It keeps no connection, since one made for one name could be reused for another at that address."""
    return httpx2.AsyncHTTPTransport(limits=httpx2.Limits(max_connections=20, max_keepalive_connections=0))


def addresses_of(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, 443, type=socket.SOCK_STREAM)]


def _is_public(text: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is reserved, or is 6to4."""
    address = ip_address(text)
    is_special = address.is_multicast or address.is_reserved
    is_wrapped_or_local = address.version == 6 and (address.ipv4_mapped or address.sixtofour or address.is_site_local)
    return address.is_global and not is_special and not is_wrapped_or_local


async def _body(response: httpx2.Response) -> bytes:
    """As it was sent: nothing is decompressed."""
    body = b""
    async with aclosing(response):
        if response.status_code != 200:
            raise BadDocument(f"The client's site answered {response.status_code} when asked for its description.")
        async for chunk in response.aiter_raw():
            if len(body := body + chunk) > MOST_BYTES:
                raise BadDocument("The client's description is too large.")
    return body
