"""Keeping a team's copies level with what its members write. Whoever is about to read them sees to it."""

import math
import time

from msgspec.structs import replace

from ..calls.request import Request
from ..service import Service


async def with_teams(service: Service, request: Request, *, reads_them: bool = True) -> Request:
    """A request to a server, whose reach now takes in what the owner's teams share."""
    if not request.may_have_team or not (teams := await service.store.teams.of(request.owner)):
        return request
    is_level = not reads_them or await catch_up(service, teams, request.catch_up_seconds, apart_from=request.owner)
    return replace(request, teams=teams, is_team_behind=not is_level)


async def catch_up(service: Service, teams: tuple[str, ...], seconds: float = math.inf, apart_from: str = "") -> bool:
    """Says whether the time was enough. What is written meanwhile need not be copied."""
    rows, deadline = service.store.teams, time.monotonic() + seconds
    for share in await rows.shares(teams, only_behind=True):
        if share.author == apart_from:
            continue
        from ...storage.teams.copying import copy_batch  # which loads all of sync's formats

        goal = await service.store.of_owner(share.author).log.head()
        async with service.copying[share.id]:
            while behind := [one for one in await rows.shares([share.team], only_behind=True) if one.id == share.id]:
                if behind[0].position >= goal:
                    break
                if time.monotonic() > deadline:
                    return False
                await copy_batch(service.store, behind[0])
    return True
