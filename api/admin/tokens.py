"""Making, listing and revoking the tokens of the HTTP server."""

import json
import re

from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER
from ...storage.store import Store
from ...storage.tokens import Token
from ..replies import when

# Not the local user, so that starting a server exposes none of the history captured on its machine.
DEFAULT_OWNER = "default"

_OWNER = re.compile(r"[\w.@+-]{1,64}")
_MOST_LABEL_CHARACTERS = 80


def check_owner(owner: object) -> str:
    if not isinstance(owner, str) or not _OWNER.fullmatch(owner):
        raise RethreadError("An owner is 1 to 64 letters, digits and the marks . @ + - _. Choose another.")
    return owner


async def create_token(store: Store, owner: str, label: str, url: str) -> str:
    """The secret on a line of its own, then how to give it to a client."""
    check_owner(owner)
    if not label.isprintable() or len(label) > _MOST_LABEL_CHARACTERS:
        raise RethreadError(f"A label is printable text of at most {_MOST_LABEL_CHARACTERS} characters. Shorten it.")
    token, secret = await store.tokens.create(owner, label.strip())
    reach = (
        "It can read all the history captured on this machine, and write nothing."
        if owner == LOCAL_OWNER
        else "It reaches that owner's threads alone. Over HTTP, new history arrives only by append_history."
    )
    server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {secret}"}}
    return (
        f'{secret}\n\nThat is token {token.id}, of the owner "{owner}". It is shown only this once.\n{reach}\n\n'
        f"For a client's MCP settings:\n\n{json.dumps({'mcpServers': {'rethread': server}}, indent=2)}"
    )


async def create_first_token(store: Store, url: str) -> str | None:
    """Nothing if there ever was a token: a restart must not undo the revocation of the last one."""
    async with store.transaction():
        return None if await store.tokens.all() else await create_token(store, DEFAULT_OWNER, "first start", url)


async def list_tokens(store: Store) -> str:
    return "\n".join(map(_line, await store.tokens.all())) or "There are no tokens. `rethread token create` makes one."


async def revoke_token(store: Store, named: str) -> str:
    tokens = await store.tokens.all()
    found = [token for token in tokens if str(token.id) == named] or [
        token for token in tokens if named and token.label == named and token.revoked_at is None
    ]
    if len(found) != 1:
        problem = "Several tokens have that label" if found else "No token has that number or label"
        raise RethreadError(f"{problem}. Give a number from `rethread token list`.")
    await store.tokens.revoke(found[0])
    return f"Token {found[0].id} is revoked. Its owner's threads are kept."


def _line(token: Token) -> str:
    state = "active" if token.revoked_at is None else f"revoked {when(token.revoked_at)}"
    return f'{token.id}  owner "{token.owner}", made {when(token.created_at)}, {state}  {token.label}'.rstrip()
