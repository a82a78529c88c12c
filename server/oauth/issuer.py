"""Access tokens that a company's own issuer signed."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from typing import Any

import httpx2
import jwt
from pydantic import BaseModel

from ...api import RethreadError
from ...api.names import issuer_owner
from ...api.settings import OAuthSettings
from ..guard import TokenRefused
from ..users import User
from .urls import secure_url

SECONDS_KEYS_LAST = 5 * 60
SECONDS_BETWEEN_FETCHES = 10

# None with a shared secret, for which the published key would do.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_SECONDS_OF_CLOCK_DRIFT = 30
_FAULTS = (httpx2.HTTPError, ValueError, jwt.PyJWTError)
_REFUSALS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.InvalidAudienceError: "The token is for another server.",
    jwt.InvalidIssuerError: "The token is from another issuer.",
    jwt.MissingRequiredClaimError: "The token lacks an issuer, an audience or an expiry.",
}

logger = logging.getLogger(__name__)


class _Metadata(BaseModel):
    issuer: str
    jwks_uri: str


class _KeySet(BaseModel):
    keys: list[dict[str, Any]]


class Issuer:
    """PyJWT's own key client would block the event loop, so the keys are fetched here."""

    def __init__(self, settings: OAuthSettings, resource: str, http: httpx2.AsyncClient) -> None:
        self._settings = settings
        self._audience = settings.audience or resource
        self._http = http
        self._keys_url = ""
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._asked_at = -math.inf
        self._fetching = asyncio.Lock()

    async def discover(self) -> None:
        """At the start, so that a wrong setting stops the server with its reason."""
        issuer, advice = self._settings.issuer, "Correct the setting `oauth.issuer`."
        try:
            metadata = await self._metadata()
            if metadata.issuer != issuer:
                raise RethreadError(f"The issuer {issuer} calls itself {metadata.issuer!r}. {advice}")
            secure_url(metadata.jwks_uri.partition("?")[0])
            self._keys_url = metadata.jwks_uri
            await self._fetch_keys()
        except _FAULTS as error:
            reason = (str(error) or type(error).__name__).splitlines()[0].rstrip(".")
            raise RethreadError(f"Cannot get the keys of the issuer {issuer}: {reason}. {advice}") from error

    async def user(self, secret: str) -> User | None:
        try:
            key = await self._key(jwt.get_unverified_header(secret).get("kid"))
            claims = key and jwt.decode(
                secret,
                key,
                _ALGORITHMS,
                audience=self._audience,
                issuer=self._settings.issuer,
                leeway=_SECONDS_OF_CLOCK_DRIFT,
                options={"require": ["iss", "aud", "exp"]},
            )
        except jwt.PyJWTError as error:
            if refusal := _REFUSALS.get(type(error)):
                raise TokenRefused(refusal) from None
            return None
        if not claims:
            return None

        async def is_live() -> bool:
            return time.time() < int(claims["exp"]) + _SECONDS_OF_CLOCK_DRIFT

        owner = self._owner(claims)
        return User(owner, "issuer", owner, is_live)

    def _owner(self, claims: dict[str, Any]) -> str:
        claim = self._settings.owner_claim
        if claim == "email" and claims.get("email_verified") is not True:
            raise TokenRefused("The token does not say that its email address was verified.")
        if not (owner := issuer_owner(self._settings.issuer, claim, claims.get(claim))):
            raise TokenRefused(f"The token's claim `{claim}` does not name its owner.")
        return owner

    async def _metadata(self) -> _Metadata:
        """From where OpenID Connect puts it, else from where RFC 8414 does."""
        issuer = httpx2.URL(str(secure_url(self._settings.issuer)))
        path = issuer.path.rstrip("/")
        with suppress(httpx2.HTTPStatusError, ValueError):
            return _Metadata.model_validate(await self._json(issuer.join(f"{path}/.well-known/openid-configuration")))
        return _Metadata.model_validate(await self._json(issuer.join(f"/.well-known/oauth-authorization-server{path}")))

    async def _key(self, key_id: str | None) -> jwt.PyJWK | None:
        """While the issuer is down, the keys that it last gave still hold."""
        if key_id not in self._keys or time.monotonic() - self._asked_at > SECONDS_KEYS_LAST:
            async with self._fetching:
                try:
                    if time.monotonic() - self._asked_at > SECONDS_BETWEEN_FETCHES:
                        await self._fetch_keys()
                except _FAULTS as error:
                    logger.warning("Cannot get the issuer's keys: %s", type(error).__name__)
        return self._keys.get(key_id)

    async def _fetch_keys(self) -> None:
        self._asked_at = time.monotonic()
        key_set = jwt.PyJWKSet(_KeySet.model_validate(await self._json(self._keys_url)).keys)
        self._keys = {key.key_id: key for key in key_set.keys if key.public_key_use in ("sig", None)}

    async def _json(self, url: httpx2.URL | str) -> Any:
        return (await self._http.get(url)).raise_for_status().json()
