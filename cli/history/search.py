import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..choosing import (
    all_option,
    chosen_project,
    client_option,
    open_call,
    project_option,
    since_option,
    thread_option,
    until_option,
)
from ..output import echo_json, json_option, remark, styled
from ..running import run_async

if TYPE_CHECKING:
    from ...api.history.search import HitView

_ROLES = ("user", "assistant", "tool", "system", "developer", "teammate", "note")


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--exact", "-e", is_flag=True, help="Match these very characters, in this case.")
@thread_option
@project_option
@all_option
@client_option
@click.option("--role", type=click.Choice(_ROLES, case_sensitive=False), help="Only items of this role, or notes.")
@click.option("--tool", metavar="NAME", help="Only calls and results of this tool.")
@click.option("--failed", is_flag=True, help="Only calls that failed, and their results.")
@click.option("--window", "-w", type=click.IntRange(1, 10**9), metavar="N", help="Only this window.")
@since_option
@until_option
@click.option("--recent-first", "-r", is_flag=True, help="Order by time, newest first.")
@click.option("--limit", "-n", type=click.IntRange(1, 10**6), default=10, metavar="N", help="How many; 10 by default.")
@json_option
@run_async
async def search(
    words: tuple[str, ...],
    thread: str | None,
    folder: Path | None,
    everywhere: bool,
    client: str | None,
    since: str | None,
    until: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Search this project's history and notes.

    Exits with 1 if nothing matches.
    """
    from ...api.dates import parse_date
    from ...api.history.search import view_search

    if thread and (folder or everywhere or client):
        raise click.UsageError("--thread cannot go with --project, --all or --client.")
    async with open_call(thread) as call:
        period = {"since": parse_date("--since", since), "until": parse_date("--until", until)}
        project = await chosen_project(call, folder, everywhere)
        found = await view_search(call, " ".join(words), project, client, **period, **filters)
    if as_json:
        echo_json(found.hits)
    elif found.hits:
        click.echo("\n\n".join(map(_shown, found.hits)))
    remark(found.remark)
    if found.cursor:
        remark("There are more. --limit shows them.")
    if not found.hits:
        remark("No match." if everywhere or thread else f"No match in {project}. --all searches every project.")
        sys.exit(1)


def _shown(hit: "HitView") -> str:
    from ...api.wording import when

    copies = f", {hit.copies} copies" if hit.copies > 1 else ""
    heading = (
        styled(f"#{hit.id}", fg="cyan", bold=True) if hit.id else "",
        styled(hit.label),
        styled(hit.path or "", fg="cyan", bold=True),  # after the label, or it could pass for an item's id
        styled(f"{when(hit.at)}, thread {hit.thread.short_name}, window {hit.window}{copies}", dim=True),
    )
    snippet, done = "", 0
    for start, end in hit.marks:
        snippet += styled(hit.snippet[done:start]) + styled(hit.snippet[start:end], fg="red", bold=True)
        done = end
    # Indented, so that stored text cannot pass for a hit.
    body = (snippet + styled(hit.snippet[done:])).replace("\n", "\n  ")
    caveat = styled(f"\n[{hit.caveat}]", fg="yellow") if hit.caveat else ""
    return f"{' '.join(filter(None, heading))}\n  {body}{caveat}"
