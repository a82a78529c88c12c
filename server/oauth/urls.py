"""The addresses that OAuth needs: the server's own, and those that a client may be sent back to."""

from contextlib import suppress
from typing import NamedTuple

from mcp.server.auth.routes import build_resource_metadata_url, validate_issuer_url
from pydantic import AnyHttpUrl, AnyUrl, ConfigDict, TypeAdapter

from ...api import RethreadError
from ..guard import LOOPBACK_NAMES

# A browser would act on these itself, and hand them to no program.
_BROWSER_SCHEMES = ("about", "blob", "data", "file", "filesystem", "ftp", "http", "javascript", "vbscript", "ws", "wss")


class PublicUrl(NamedTuple):
    origin: str  # which is also the name of this server as an issuer
    host: str

    @classmethod
    def parse(cls, given: str) -> "PublicUrl":
        with suppress(ValueError):
            url = secure_url(given)
            if (url.path or "").rstrip("/") in ("", "/mcp") and not has_login(url):
                return cls(str(url).rstrip("/").removesuffix((url.path or "").rstrip("/")), _host(url))
        raise RethreadError(
            "--public-url takes the address that people will type, such as https://rethread.example.com, "
            f"not {given!r}. It must be HTTPS unless it is loopback, and have no path but /mcp."
        )

    @property
    def resource(self) -> str:
        return f"{self.origin}/mcp"

    @property
    def metadata_url(self) -> str:
        return str(build_resource_metadata_url(http_url(self.resource)))

    def refusal_of(self, resource: str | None) -> str | None:
        """Why a client may not have a token for the `resource` that it names, if it names one."""
        with suppress(RethreadError):
            if not resource or self.parse(resource) == self:
                return None
        return f"This server gives tokens only for {self.resource}."


def http_url(text: str) -> AnyHttpUrl:
    """With no slash added, since issuers are compared as text."""
    return TypeAdapter(AnyHttpUrl, config=ConfigDict(url_preserve_empty_path=True)).validate_python(text)


def secure_url(text: str) -> AnyHttpUrl:
    """Raises ValueError unless it is HTTPS or loopback, with no query."""
    url = http_url(text)
    validate_issuer_url(url)
    return url


def has_login(url: AnyUrl) -> bool:
    return bool(url.username or url.password)


def is_loopback(url: AnyUrl) -> bool:
    return url.scheme == "http" and _host(url) in LOOPBACK_NAMES


def is_safe_redirect(url: AnyUrl) -> bool:
    """HTTPS, loopback, or the scheme of a program, such as cursor://."""
    return (is_loopback(url) or url.scheme not in _BROWSER_SCHEMES) and url.fragment is None and not has_login(url)


def _host(url: AnyUrl) -> str:
    return (url.host or "").strip("[]")
