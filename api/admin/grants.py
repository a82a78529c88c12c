"""What a person grants an OAuth client by signing in with a token: a code, then access and refresh tokens.

A refresh token is a series, a dot and a secret. The series stays the same at each refresh, so that a spent token can be
traced to its grant without a record of every one.
"""

import time

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.owners.grants import AccessGiven, Consent, Grant
from ...storage.owners.tokens import digest, new_secret
from ..service import Service

CODE_SECONDS = 5 * 60
ACCESS_SECONDS = 60 * 60
IDLE_SECONDS = 90 * 24 * 60 * 60
SECONDS_TO_RETRY = 60  # two processes of one client may refresh at once

MOST_UNUSED_CLIENTS = 1_000
MOST_GRANTS_OF_A_TOKEN = 100
_MOST_ACCESS_TOKENS = 5  # of a grant: calls under way during a refresh still carry an earlier one


class DeadGrant(RethreadError):
    """A code or a refresh token that no longer works."""


class Issued(Struct, frozen=True):
    access_token: str
    refresh_token: str


def grant_number(token_id: int, grant_id: int) -> str:
    """As `rethread token list` and the log show it."""
    return f"{token_id}.{grant_id}"


async def register_client(service: Service, client_id: str, metadata: str) -> None:
    await service.store.grants.register(client_id, metadata, MOST_UNUSED_CLIENTS)


async def client_metadata(service: Service, client_id: str) -> str | None:
    return await service.store.grants.client_metadata(client_id) if client_id.isprintable() else None


async def sign_in(service: Service, secret: str, consent: Consent) -> str | None:
    """A code for the client, or None if the secret is not that of a live token."""
    store, code = service.store, new_secret()
    if not await store.tokens.live(secret):  # so that a stranger never takes the write lock
        return None
    async with store.accounts_transaction():
        if token := await store.tokens.live(secret):
            await store.grants.add(token.id, consent, code, CODE_SECONDS, MOST_GRANTS_OF_A_TOKEN)
        return token and code


async def grant_of_code(service: Service, code: str) -> Grant | None:
    return await service.store.grants.by_code(code)


async def grant_of_refresh_token(service: Service, refresh_token: str) -> Grant | None:
    """Whether or not the token is spent."""
    return await service.store.grants.by_series(_series(refresh_token))


async def exchange_code(service: Service, code: str) -> Issued:
    """A second use means that the code was copied, and so ends what the first one got."""
    async with service.store.accounts_transaction():
        grant = await grant_of_code(service, code)
        if grant and grant.renewed_at is None:
            return await _issue(service, grant, new_secret())
        if grant:
            await end_grant(service, grant.id)
    raise DeadGrant("This code has already been used. Sign in again.")


async def refresh(service: Service, refresh_token: str) -> Issued:
    """A spent token means that there is a copy, and so ends the grant, unless it was spent a moment ago."""
    given = digest(refresh_token)
    async with service.store.accounts_transaction():
        grant = await grant_of_refresh_token(service, refresh_token)
        if grant and grant.refresh_digest == given:
            return await _issue(service, grant, _series(refresh_token))
        if grant and (grant.last_refresh_digest != given or time.time() > (grant.renewed_at or 0) + SECONDS_TO_RETRY):
            await end_grant(service, grant.id)
    raise DeadGrant("This refresh token has already been used.")


async def access_given(service: Service, access_token: str) -> AccessGiven | None:
    return await service.store.grants.access(access_token)


async def is_granted(service: Service, grant_id: int) -> bool:
    return await service.store.grants.exists(grant_id)


async def list_grants(service: Service) -> list[Grant]:
    return await service.store.grants.connected()


async def end_grant(service: Service, grant_id: int) -> None:
    await service.store.grants.end(grant_id)


async def _issue(service: Service, grant: Grant, series: str) -> Issued:
    issued = Issued(new_secret(), f"{series}.{new_secret()}")
    await service.store.grants.renew(grant, series, issued.refresh_token, IDLE_SECONDS)
    await service.store.grants.add_access(grant, issued.access_token, ACCESS_SECONDS, _MOST_ACCESS_TOKENS)
    return issued


def _series(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]
