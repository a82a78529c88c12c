"""The store's clients and grants, as the SDK's handlers ask for them."""

import time
from collections.abc import Awaitable
from functools import partial

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    RegistrationError,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl

from ...api.admin import grants
from ...api.service import Service
from ..guard import TokenRefused
from ..users import User
from .clients import OAuthClient
from .documents import is_document_url
from .urls import PublicUrl, is_safe_redirect

_MOST_METADATA_BYTES = 4_000


class _Access(AccessToken):
    grant_id: int


class _Refresh(RefreshToken):
    grant_id: int


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, _Refresh, _Access]):
    def __init__(self, service: Service, public: PublicUrl) -> None:
        self._service = service
        self._public = public

    async def user(self, secret: str) -> User | None:
        if not (access := await grants.access_given(self._service, secret)):
            return None
        if access.resource != self._public.resource:
            raise TokenRefused("The token is for another server.")
        if access.expires_at < time.time():
            raise TokenRefused("The token has expired.")
        is_live = partial(grants.is_granted, self._service, access.grant_id)
        return User(access.owner, grants.grant_number(access.token_id, access.grant_id), access.token_id, is_live)

    async def get_client(self, client_id: str) -> OAuthClient | None:
        """A document is read only for the consent page, so a refresh does not depend on the client's site."""
        if is_document_url(client_id):
            return OAuthClient(client_id=client_id)
        metadata = await grants.client_metadata(self._service, client_id)
        return OAuthClient.model_validate_json(metadata) if metadata else None

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        if not all(map(is_safe_redirect, client_info.redirect_uris or ())):
            advice = "A redirect URI must be HTTPS, loopback or a program's own scheme, with no login or fragment."
            raise RegistrationError("invalid_redirect_uri", advice)
        # The SDK answers with this record, and so tells the client that it needs no secret.
        client_info.token_endpoint_auth_method = "none"
        client_info.client_secret = client_info.client_secret_expires_at = None
        metadata = client_info.model_dump_json(include={"client_id", "client_name", "redirect_uris"})
        if len(metadata.encode()) > _MOST_METADATA_BYTES:
            advice = f"The name and the redirect URIs may take {_MOST_METADATA_BYTES:,} bytes in all."
            raise RegistrationError("invalid_client_metadata", advice)
        await grants.register_client(self._service, client_info.client_id, metadata)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        raise NotImplementedError("Each visit to the consent page has a provider of its own.")

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        grant = await grants.grant_of_code(self._service, authorization_code)
        if not grant or grant.resource != self._public.resource:
            return None
        return AuthorizationCode(
            code=authorization_code,
            scopes=grant.scope.split(),
            expires_at=grant.created_at + grants.CODE_SECONDS,
            client_id=grant.client_id,
            code_challenge=grant.code_challenge,
            redirect_uri=AnyUrl(grant.redirect_uri),
            redirect_uri_provided_explicitly=grant.redirect_was_given,
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return await _tokens(grants.exchange_code(self._service, authorization_code.code))

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> _Refresh | None:
        grant = await grants.grant_of_refresh_token(self._service, refresh_token)
        if not grant or grant.resource != self._public.resource:
            return None
        return _Refresh(
            token=refresh_token,
            client_id=grant.client_id,
            scopes=grant.scope.split(),
            expires_at=int(grant.expires_at),
            grant_id=grant.id,
        )

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: _Refresh, scopes: list[str]
    ) -> OAuthToken:
        return await _tokens(grants.refresh(self._service, refresh_token.token))

    async def load_access_token(self, token: str) -> _Access | None:
        """For revoking it, which an expired one also allows."""
        access = await grants.access_given(self._service, token)
        return access and _Access(token=token, client_id=access.client_id, scopes=[], grant_id=access.grant_id)

    async def revoke_token(self, token: _Access | _Refresh) -> None:
        await grants.end_grant(self._service, token.grant_id)


async def _tokens(issuing: Awaitable[grants.Issued]) -> OAuthToken:
    try:
        issued = await issuing
    except grants.DeadGrant as error:
        raise TokenError("invalid_grant", str(error)) from None
    return OAuthToken(
        access_token=issued.access_token, refresh_token=issued.refresh_token, expires_in=grants.ACCESS_SECONDS
    )
