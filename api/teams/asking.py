"""A member's side of `rethread share`: at the server itself, or from a machine that syncs with it."""

from pathlib import Path

from ...storage.errors import RethreadError
from ...storage.remotes import normalised, remote_of
from ...storage.teams.names import folder_name
from ..projects.folders import project_of
from ..service import Service
from ..sync.connection import connected
from ..sync.membership import has_joined, read_membership
from ..sync.messages import Request
from ..wording import listed
from .sharing import Overview, Team, Wish, grant


async def ask(service: Service, owner: str | None, wish: Wish) -> Overview:
    """With an `owner`, this store is the server's."""
    if owner is not None:
        return await grant(service, owner, wish)
    if not has_joined(service.folder):
        raise RethreadError(
            "Sharing goes through your team's server. Join it with `rethread sync URL`, or there give --owner."
        )
    membership = read_membership(service.folder)
    async with connected(membership.url, membership.token) as server:
        reply = await server.exchange(Request(wish=wish))
    if not reply.overview:
        raise RethreadError(reply.refusal or "The server knows nothing of teams. Upgrade Rethread there.")
    return reply.overview


def project_meant(known: list[str], given: str, if_none: str) -> str:
    """By its folder, its remote, or the last part of either. `if_none` has a place for its name."""
    folder = project_of(str(Path(given).absolute())) if Path(given).is_dir() else given
    exact = [one for one in (remote_of(folder), folder, given, normalised(given)) if one in known]
    found = exact[:1] or [one for one in known if folder_name(one) == given]
    if len(found) != 1:
        choices = f" Name one of these:{listed(found or known)}" if known else ""
        raise RethreadError((f"Several projects are called {folder}." if found else if_none.format(folder)) + choices)
    return found[0]


def team_meant(overview: Overview, given: str | None) -> Team:
    found = [team for team in overview.teams if given in (None, team.name)]
    if len(found) == 1:
        return found[0]
    if overview.teams:
        raise RethreadError(f"Name one of your teams with --team:{listed([team.name for team in overview.teams])}")
    raise RethreadError(no_team(overview))


def no_team(overview: Overview) -> str:
    return f"You are in no team. On the server, `rethread team add TEAM {overview.owner}` adds you."
