from pathlib import Path

import click

from ..choosing import all_option, chosen_project, client_option, open_call, project_option
from ..output import echo_json, echo_table, json_option, remark, size
from ..running import run_async


@click.command()
@project_option
@all_option
@client_option
@click.option("--limit", "-n", type=click.IntRange(1, 10**9), default=30, metavar="N", help="How many; 30 by default.")
@json_option
@run_async
async def threads(folder: Path | None, everywhere: bool, client: str | None, limit: int, as_json: bool) -> None:
    """List this project's threads, latest first."""
    from ...api.history.threads import recent_threads, view_threads
    from ...compaction.text import age

    async with open_call() as call:
        project = chosen_project(call, folder, everywhere)
        found, more = await recent_threads(call.access, limit, project, client)
        views = await view_threads(call.access, found)
    if as_json:
        echo_json(views)
    else:
        echo_table(
            ["THREAD", "ACTIVE", "CLIENT", "WINDOWS", "SIZE", *["PROJECT"] * everywhere, "TITLE"],
            [
                [
                    *(view.short_name, age(view.updated_at), view.client, str(view.windows), size(view.size)),
                    *[Path(view.project).name or "-"] * everywhere,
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
