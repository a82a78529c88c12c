from pathlib import Path

import click

from ..choosing import (
    ListsByDefault,
    all_option,
    chosen_project,
    client_option,
    complete_thread,
    open_call,
    project_option,
)
from ..output import echo_json, echo_table, json_option, remark, size, styled
from ..running import run_async


@click.group(cls=ListsByDefault)
def threads() -> None:
    """List this project's threads, and rename one."""


@threads.command("list")
@project_option
@all_option
@client_option
@click.option("--limit", "-n", type=click.IntRange(1, 10**9), default=30, metavar="N", help="How many; 30 by default.")
@json_option
@run_async
async def list_threads(folder: Path | None, everywhere: bool, client: str | None, limit: int, as_json: bool) -> None:
    """List this project's threads, latest first. This is the default."""
    from ...api.history.threads import recent_threads, view_threads
    from ...compaction.text import age

    async with open_call() as call:
        project = await chosen_project(call, folder, everywhere)
        found, more = await recent_threads(call.access, limit, project, client)
        views = await view_threads(call.access, found)
    if as_json:
        echo_json(views)
    else:
        any_continues = any(view.continues for view in views)
        echo_table(
            [
                "THREAD",
                "ACTIVE",
                "CLIENT",
                "WINDOWS",
                "SIZE",
                *["PROJECT"] * everywhere,
                *["CONTINUES"] * any_continues,
                "TITLE",
            ],
            [
                [
                    *(view.short_name, age(view.updated_at), view.client, str(view.windows), size(view.size)),
                    *[Path(view.project).name or "-"] * everywhere,
                    *[view.continues or "-"] * any_continues,
                    view.title,
                ]
                for view in views
            ],
        )
    if more:
        remark(f"These are the latest {limit:,}. --limit shows more.")
    elif not found:
        whose = f"No {client} threads" if client else "No threads"
        remark(
            f"{whose} are stored. `rethread import` brings in past conversations."
            if everywhere
            else f"{whose} are stored for {project}. --all lists every project's."
        )


@threads.command()
@click.argument("thread", shell_complete=complete_thread)
@click.argument("title")
@run_async
async def rename(thread: str, title: str) -> None:
    """Give a thread a title of your own, which its client no longer changes.

    No other thread of the project may have it. Commands then take it for THREAD too.
    """
    from ...api.history.threads import rename_thread

    async with open_call(thread, exact=True) as call:
        renamed = await rename_thread(call, title)
    click.echo(styled(f"Thread {renamed.name} is now called {renamed.title!r}."))
