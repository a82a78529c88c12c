from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..admin.team import STILL_HELD, echo_teams
from ..output import remark, visible
from ..running import run_async

if TYPE_CHECKING:
    from ...api.teams.sharing import Overview, Team

_NOT_SENT = "The server has no thread of yours in {}. If this machine has some, `rethread sync --choose` sends them."


@click.command()
@click.argument("project", default=".")
@click.option("--team", "team_name", metavar="TEAM", help="Needed only if you are in several.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--list", "only_lists", is_flag=True, help="Show your teams, and who shares what with them.")
@click.option("--stop", is_flag=True, help="Stop sharing the project.")
@click.option("--leave", is_flag=True, help="Leave the team, and stop sharing anything with it.")
@click.option("--owner", metavar="NAME", help="On the server itself, act for this owner.")
@run_async
async def share(
    project: str, team_name: str | None, yes: bool, only_lists: bool, stop: bool, leave: bool, owner: str | None
) -> None:
    """Let your team search and read your threads, notes and rules of one project.

    PROJECT is a folder, a remote or a name; by default, the project that you are in. It says what will be shared,
    and asks.
    """
    from ...api.service import open_service
    from ...api.sync.machine import sync_once
    from ...api.sync.membership import has_joined, sync_elsewhere
    from ...api.teams.asking import ask, no_team, project_meant, team_meant
    from ...api.teams.remotes import outgrown_shares
    from ...api.teams.sharing import Wish

    if only_lists + stop + leave > 1:
        raise click.UsageError("Give only one of --list, --stop and --leave.")
    async with open_service() as service:
        if not (only_lists or stop or leave) and owner is None and has_joined(service.folder):
            await sync_once(service)
        overview = await ask(service, owner, Wish())
        teams = {one.project: team for team in overview.teams for one in team.shared if one.author == overview.owner}
        if only_lists and not overview.teams:
            click.echo(visible(no_team(overview)))
        elif only_lists:
            echo_teams(overview.teams)
            remark(await outgrown_shares(service, owner, teams))
        elif stop:
            if not teams:
                raise click.ClickException("You share nothing.")
            chosen = project_meant(list(teams), project, "You do not share {}.")
            await ask(service, owner, Wish("unshare", teams[chosen].name, chosen))
            sync_elsewhere(service.folder)
            click.echo(visible(f"{chosen} is no longer shared with {teams[chosen].name}. {STILL_HELD}"))
        elif leave:
            team = team_meant(overview, team_name)
            _confirm(yes, f"Only the server's administrator can add you again. Leave {team.name}?")
            await ask(service, owner, Wish("leave", team.name))
            sync_elsewhere(service.folder)
            click.echo(visible(f"You have left {team.name}. {STILL_HELD}"))
        else:
            team, chosen = team_meant(overview, team_name), project_meant(list(overview.projects), project, _NOT_SENT)
            click.echo(visible(_preview(overview, team, chosen)))
            _confirm(yes, "Share it?")
            await ask(service, owner, Wish("share", team.name, chosen))
            sync_elsewhere(service.folder)
            click.echo("Shared. `rethread share --stop` ends it.")


def _preview(overview: "Overview", team: "Team", project: str) -> str:
    from ...api.wording import plural

    readers = ", ".join([*(member for member in team.members if member != overview.owner), "whoever is added later"])
    return (
        f"The team {team.name} ({readers}) will be able to search and read, of {project}:\n"
        f"  your {plural(overview.projects[project], 'thread')} and all later ones, from any of your machines, "
        "even if you change its git remote\n"
        "  their messages, thinking, tool calls and output, with any file, path or other subject that those mention\n"
        "  their notes and decisions, and the project's notes and rules\n"
        "Their machines keep a copy. `rethread forget` removes what you would rather not show."
    )


def _confirm(yes: bool, question: str) -> None:
    with suppress(click.Abort):
        if yes or click.confirm(visible(question)):
            return
    raise click.ClickException("Nothing changed. Answer yes, or pass --yes.")
