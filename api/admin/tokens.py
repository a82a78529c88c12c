"""Making, listing and revoking the tokens of the HTTP server."""

import json

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.owners.tokens import LiveToken, Token
from ...storage.records import LOCAL_OWNER
from ..names import check_owner
from ..service import Service
from ..teams.sharing import add_member
from .grants import end_grant, grant_number, list_grants

# Not the local user, so that starting a server exposes none of the history captured on its machine.
DEFAULT_OWNER = "default"

_MOST_LABEL_CHARACTERS = 80


class NewToken(Struct, frozen=True):
    token: Token
    secret: str

    def instructions(self, url: str) -> str:
        """The secret on a line of its own, then how to give it to a client."""
        reach = (
            "It can read all the history captured on this machine, and write nothing."
            if self.token.owner == LOCAL_OWNER
            else "It reaches only that owner's threads, and what their teams share. "
            "To sync a machine, give it to `rethread sync URL` there."
        )
        server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {self.secret}"}}
        return (
            f'{self.secret}\n\nThat is token {self.token.id}, of the owner "{self.token.owner}". '
            f"It is shown only this once.\n{reach}\n\n"
            f"For a client's MCP settings:\n\n{json.dumps({'mcpServers': {'rethread': server}}, indent=2)}"
        )


async def create_token(service: Service, owner: str, label: str, team: str | None = None) -> NewToken:
    check_owner(owner)
    if not label.isprintable() or len(label) > _MOST_LABEL_CHARACTERS:
        raise RethreadError(f"A label is printable text of at most {_MOST_LABEL_CHARACTERS} characters. Shorten it.")
    if team is not None:
        await add_member(service, team, owner)
    return NewToken(*await service.store.tokens.create(owner, label.strip()))


async def create_first_token(service: Service) -> NewToken | None:
    """Nothing if there ever was a token: a restart must not undo the revocation of the last one."""
    async with service.store.accounts_transaction():
        return None if await list_tokens(service) else await create_token(service, DEFAULT_OWNER, "first start")


async def list_tokens(service: Service) -> list[Token]:
    return await service.store.tokens.all()


async def live_token(service: Service, secret: str) -> LiveToken | None:
    return await service.store.tokens.live(secret)


async def is_live(service: Service, token_id: int) -> bool:
    return await service.store.tokens.is_live(token_id)


async def disconnect_client(service: Service, number: str) -> bool:
    """Whether a connected client had that number. The token that it signed in with keeps working."""
    for grant in await list_grants(service):
        if grant_number(grant.token_id, grant.id) == number:
            await end_grant(service, grant.id)
            return True
    return False


async def revoke_token(service: Service, named: str) -> Token:
    tokens = await list_tokens(service)
    found = [token for token in tokens if str(token.id) == named] or [
        token for token in tokens if named and token.label == named and token.revoked_at is None
    ]
    if len(found) != 1:
        problem = "Several tokens have that label" if found else "No token has that number or label"
        raise RethreadError(f"{problem}. Give a number from `rethread token list`.")
    await service.store.tokens.revoke(found[0])
    return found[0]
