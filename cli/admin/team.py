from typing import TYPE_CHECKING

import click

from ..choosing import ListsByDefault
from ..output import remark, visible
from ..running import run_async

if TYPE_CHECKING:
    from ...api.teams.sharing import Team

STILL_HELD = (
    "Each machine drops its copies at its next sync. One that never syncs again keeps them, and what an agent has "
    "quoted stays in that agent's own conversation."
)


@click.group(cls=ListsByDefault)
def team() -> None:
    """List this server's teams, and add and remove their members. Members then use `rethread share`."""


@team.command("list")
@run_async
async def list_command() -> None:
    """List the teams, their members and what each shares. This is the default."""
    from ...api.service import open_service
    from ...api.teams.sharing import list_teams

    async with open_service() as service:
        echo_teams(await list_teams(service))


@team.command()
@click.argument("name", metavar="TEAM")
@click.argument("owners", metavar="OWNER...", nargs=-1, required=True)
@run_async
async def add(name: str, owners: tuple[str, ...]) -> None:
    """Add owners to a team, which is made if it is new. They can read all that it shares already."""
    from ...api.service import open_service
    from ...api.teams.sharing import add_member, list_teams, strangers_among

    async with open_service() as service:
        for owner in owners:
            await add_member(service, name, owner)
        echo_teams([one for one in await list_teams(service) if one.name == name])
        for owner in await strangers_among(service, owners):
            remark(
                f"{owner} has no token and no history here, and whoever gets that name will be a member. "
                f"If it is mistyped: rethread team remove {name} {owner}"
            )


@team.command()
@click.argument("name", metavar="TEAM")
@click.argument("owner")
@run_async
async def remove(name: str, owner: str) -> None:
    """Take an owner out of a team, at once. What they shared is no longer shared, and their history stays theirs."""
    from ...api.service import open_service
    from ...api.teams.sharing import Wish, grant

    async with open_service() as service:
        await grant(service, owner, Wish("leave", name))
    click.echo(visible(f"{owner} is no longer in {name}. {STILL_HELD}"))


def echo_teams(teams: "list[Team]") -> None:
    for one in teams:
        shared = [f"  {share.author} shares {share.project}" for share in one.shared] or ["  Nothing is shared."]
        click.echo(visible("\n".join([f"{one.name}: {', '.join(one.members)}", *shared])))
    if not teams:
        remark("There is no team. On the server, `rethread team add TEAM OWNER...` makes one.")
