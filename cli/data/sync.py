import os
import sys
from typing import TYPE_CHECKING

import click

from ..output import size, visible
from ..running import run_async

if TYPE_CHECKING:
    from ...api.service import Service
    from ...api.sync.joining import Project

_NO_PROJECT = "(conversations with no project)"


@click.command()
@click.argument("url", required=False)
@click.option("--yes", "-y", is_flag=True, help="Send every project, without asking.")
@click.option("--choose", is_flag=True, help="Choose again which projects are sent.")
@click.option("--status", is_flag=True, help="Say how far behind this machine is, and why.")
@click.option("--leave", is_flag=True, help="Stop syncing. This machine and the server keep what they have.")
@run_async
async def sync(url: str | None, yes: bool, choose: bool, status: bool, leave: bool) -> None:
    """Keep one memory across your machines, through your own `rethread serve --http`.

    With a URL it joins that server, with the token in RETHREAD_TOKEN or asked for. From then on changes travel both
    ways by themselves. With none it syncs once.
    """
    from ...api.service import open_service
    from ...api.sync import joining
    from ...api.sync.connection import check_url
    from ...api.sync.membership import read_membership

    if sum((url is not None, choose, status, leave)) > 1:
        raise click.UsageError("Give only one of a URL, --choose, --status and --leave.")
    async with open_service() as service:
        if status or leave:
            await (_show_status if status else _leave)(service)
            return
        if url is not None or choose:
            membership = (
                read_membership(service.folder) if url is None else await joining.greet(check_url(url), _token())
            )
            click.echo(visible(f'{membership.url} knows this token as the owner "{membership.owner}".'))
            membership.projects = _choose(await joining.projects_to_send(service), yes)
            await joining.join(service, membership)
        await _run(service)
        if url is not None:
            click.echo("Joined. From now on, changes travel both ways by themselves.")


def _token() -> str:
    if token := os.environ.get("RETHREAD_TOKEN", "").strip():
        return token
    if not sys.stdin.isatty():
        raise click.ClickException("Put the token in RETHREAD_TOKEN. `rethread token create` on the server makes one.")
    return click.prompt("Token", hide_input=True).strip()


def _choose(projects: "list[Project]", takes_all: bool) -> list[str] | None:
    """None stands for all, with those that begin later."""
    from ...api.wording import plural

    click.echo("These would be sent, without their secrets:" if projects else "There is nothing to send yet.")
    for number, project in enumerate(projects, start=1):
        extent = f"{plural(project.threads, 'thread')}, {size(project.size)}"
        click.echo(visible(f"{number:4}  {project.name or _NO_PROJECT} ({extent})"))
    click.echo('With "all", projects that begin later are sent too. Otherwise they stay here until you choose them.')
    while not takes_all:
        try:
            answer = click.prompt("Send which? Type all, none, or numbers such as 1 3").strip().lower()
        except click.Abort:
            raise click.ClickException("Nothing was sent. Answer the question, or pass --yes to send all.") from None
        numbers = [] if answer == "none" else answer.replace(",", " ").split()
        names = {str(number): project.name for number, project in enumerate(projects, start=1)}
        if all(number in names for number in numbers):
            return [names[number] for number in numbers]
        takes_all = answer == "all"
    return None


async def _run(service: "Service") -> None:
    from ...api.sync.machine import sync_and_index
    from ...api.sync.status import sync_status
    from ...api.wording import plural

    with click.progressbar(length=1, label="Syncing", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:

        def show(done: int, total: int) -> None:
            bar.length = max(done, total, 1)
            bar.update(done - bar.pos)

        report = await sync_and_index(service, show)
    click.echo(f"Sent {plural(report.sent, 'record')} and received {report.received:,}.")
    if report.forgettings:
        click.echo(f"Carried out {plural(report.forgettings, 'forgetting')} from your other machines.")
    if report.edited_twice and (notes := (await sync_status(service)).notes_to_check):
        click.echo(visible(notes))


async def _show_status(service: "Service") -> None:
    from ...api.sync.status import sync_status
    from ...api.wording import listed

    status = await sync_status(service)
    kept = [name or _NO_PROJECT for name in status.projects_kept_here or ()]
    projects = "Every project is sent, unless it is excluded." if status.projects_kept_here is None else ""
    projects = f"These stay on this machine, until `rethread sync --choose`:{listed(kept)}" if kept else projects
    for line in filter(None, (status.progress, projects, status.outgrown_shares, status.notes_to_check)):
        click.echo(visible(line))


async def _leave(service: "Service") -> None:
    from contextlib import suppress

    from ...api import RethreadError
    from ...api.sync.joining import leave
    from ...api.sync.membership import has_joined
    from ...api.sync.status import sync_status

    if not has_joined(service.folder):
        raise click.ClickException("This machine has joined no server.")
    with suppress(RethreadError):  # a damaged file must not keep anyone from leaving
        if (await sync_status(service)).unsent_forgettings:
            click.echo("The server was never told of your latest `forget`. Repeat it there, or on another machine.")
    await leave(service)
    click.echo("Left, and the token is deleted here. This machine and the server keep all of your own history.")
