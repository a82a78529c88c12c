"""What a member may ask of the server about teams, and what its administrator may."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.reach import Reach
from ...storage.records import LOCAL_OWNER, Thread
from ...storage.teams.names import TEAM, author_called, folder_name
from ..names import check_owner
from ..service import Service
from ..sync.membership import project_name, time_after
from .catching_up import catch_up

_SECONDS_OF_COPYING = 20  # readers finish the rest


class WishError(RethreadError):
    """Its message is fit for the member to see."""


class Wish(Struct, frozen=True):
    action: Literal["list", "share", "unshare", "leave"] = "list"
    team: str = ""
    project: str = ""  # as in `Overview.projects`


class Shared(Struct, frozen=True):
    author: str
    project: str  # a teammate's folder is given only by its name


class Team(Struct, frozen=True):
    name: str
    members: list[str]
    shared: list[Shared]


class Overview(Struct, frozen=True):
    owner: str
    teams: list[Team]
    projects: dict[str, int]  # the owner's on the server, by remote or else folder, each with how many threads


async def grant(service: Service, owner: str, wish: Wish) -> Overview:
    store = service.store.of_owner(team := TEAM + wish.team)
    rows = store.teams
    if wish.action != "list":
        async with store.transaction():
            if team not in (teams := await rows.of(owner)):
                raise WishError(f"{owner} is in no team of that name. `rethread team` on the server lists the members.")
            own = [one for one in await rows.shares(teams) if (one.author, one.project) == (owner, wish.project)]
            if wish.action == "leave":
                await rows.remove_member(team, owner)
            elif own and (other := own[0].team) != team:
                raise WishError(f"That project is shared with {other.removeprefix(TEAM)}. Stop that first.")
            elif wish.action == "unshare" and own:
                await rows.unshare(own[0])
            elif wish.action == "share" and not own:
                if wish.project not in await _projects(service, owner):
                    raise WishError("The server has no thread of yours in that project, so nothing was shared.")
                await rows.share(team, owner, wish.project, time_after(await _threads(service, owner)))
    if wish.action == "share":
        await catch_up(service, (team,), _SECONDS_OF_COPYING)
    return Overview(owner, await list_teams(service, owner), await _projects(service, owner))


async def list_teams(service: Service, member: str | None = None) -> list[Team]:
    """That member's, or for the administrator all."""
    rows, teams = service.store.teams, []
    for team, members in (await rows.members()).items():
        if member is None or member in members:
            shared = [
                Shared(one.author, one.project if member in (None, one.author) else _public_name(one.project))
                for one in await rows.shares([team])
            ]
            teams.append(Team(team.removeprefix(TEAM), members, shared))
    return teams


async def add_member(service: Service, team: str, owner: str) -> None:
    """A team exists from its first member on."""
    if not re.fullmatch(r"[\w.-]{1,64}", team):
        raise RethreadError("A team's name is 1 to 64 letters, digits and the marks . - _. Choose another.")
    if check_owner(owner) == LOCAL_OWNER:
        raise RethreadError(f'The owner "{LOCAL_OWNER}" is the server\'s own history, and can be in no team.')
    store = service.store.of_owner(TEAM + team)
    async with store.transaction():
        for member in (await store.teams.members()).get(TEAM + team, ()):
            if member != owner and author_called(member) == author_called(owner):
                raise RethreadError(f"{owner} would be shown under the same name as {member}, so was not added.")
        await store.teams.add_member(TEAM + team, owner)


async def strangers_among(service: Service, owners: Sequence[str]) -> list[str]:
    """Those that the server has not met. They may be mistyped, or yet to sign in."""
    known = await service.store.quotas.owners()
    return [one for one in owners if one not in known and not await service.store.threads.ids(one)]


async def _threads(service: Service, owner: str) -> list[Thread]:
    return await service.store.within(Reach(owner=owner)).threads.all()


async def _projects(service: Service, owner: str) -> dict[str, int]:
    counts = Counter[str]()
    for thread in filter(project_name, await _threads(service, owner)):
        counts[project_name(thread)] += bool(thread.last_item or thread.title)  # or it only holds rules and notes
    return counts


def _public_name(project: str) -> str:
    is_folder = re.match(r"[/\\]|\w:", project)
    return folder_name(project) if is_folder else project
