"""An OAuth client, and where it may be sent back to."""

from mcp.shared.auth import InvalidRedirectUriError, InvalidScopeError, OAuthClientInformationFull
from pydantic import AnyUrl

from .urls import is_loopback, is_safe_redirect

_MOST_NAME_CHARACTERS = 80


class OAuthClient(OAuthClientInformationFull):
    """It has no secret: anyone may register, so one would prove nothing that PKCE does not."""

    token_endpoint_auth_method: str | None = "none"

    @property
    def name(self) -> str:
        """On one line, and with nothing that could steer a terminal or turn text around."""
        printable = "".join(character if character.isprintable() else " " for character in self.client_name or "")
        return " ".join(printable.split())[:_MOST_NAME_CHARACTERS]

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """Scopes mean nothing here, so a client gets those that it asks for."""
        if requested_scope and not requested_scope.isprintable():
            raise InvalidScopeError("A scope is printable text.")
        return requested_scope.split() if requested_scope else None

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        chosen = redirect_uri or super().validate_redirect_uri(None)
        if not is_safe_redirect(chosen) or not self._may_return_to(chosen):
            raise InvalidRedirectUriError("The client asked to return to an address that is not registered for it.")
        return chosen

    def _may_return_to(self, url: AnyUrl) -> bool:
        """A program on the person's computer listens on whichever port is free (RFC 8252)."""
        return any(
            url == known or (is_loopback(url) and _without_port(url) == _without_port(known))
            for known in self.redirect_uris or ()
        )


class UnreadClient(OAuthClient):
    """One whose metadata document is out of reach, as it is for a server with no way to the internet.

    It may return only to the person's own computer, as any client may by registering.
    """

    def _may_return_to(self, url: AnyUrl) -> bool:
        if not is_loopback(url):
            raise InvalidRedirectUriError(
                "This server could not fetch the client's description. It needs to reach the client's site over HTTPS."
            )
        return True


def _without_port(url: AnyUrl) -> tuple[str | None, ...]:
    return url.scheme, url.host, url.path or "/", url.query
