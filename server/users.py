"""Who is calling over HTTP. A route behind the guard finds a `User` in `scope["user"]`, or `request.user`."""

from collections.abc import Awaitable, Callable
from functools import partial

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken

from ..api.admin.tokens import is_live, live_token
from ..api.service import Service


class User(AuthenticatedUser):
    """The SDK keeps each session to the `name` and `owner` that opened it, so a refresh must change neither.

    `name` is for the log. Users with the same `allowance` share a rate limit. `is_live` is asked during a stream.
    """

    def __init__(self, owner: str, name: str, allowance: int | str, is_live: Callable[[], Awaitable[bool]]) -> None:
        super().__init__(AccessToken(token="", client_id=name, scopes=[], subject=owner))
        self.owner = owner
        self.allowance = allowance
        self.is_live = is_live
        self.has_own_token = False  # and not one that a client got by signing in
        self.may_have_team = True


async def bearer_user(service: Service, secret: str) -> User | None:
    token = await live_token(service, secret)
    if not token:
        return None
    user = User(token.owner, str(token.id), token.id, partial(is_live, service, token.id))
    user.has_own_token, user.may_have_team = True, bool(token.has_team)
    return user
