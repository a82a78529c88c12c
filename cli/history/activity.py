import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..choosing import all_option, chosen_project, open_call, project_option, since_option, thread_option, until_option
from ..output import echo_json, json_option, remark, styled
from ..running import run_async

_DETAIL_BYTES = 4000


def _options(command: Callable[..., None]) -> Callable[..., None]:
    limit = click.option(
        "--limit",
        "-n",
        type=click.IntRange(1, 10**9),
        default=50,
        metavar="N",
        help="The latest so many; 50 by default.",
    )
    for option in (json_option, limit, until_option, since_option, all_option, project_option, thread_option):
        command = option(command)
    return command


@click.command()
@click.argument("file")
@_options
@run_async
async def changes(file: str, **options: Any) -> None:
    """Print what agents changed in a file, and why.

    Each change has its diff and the request that led to it. FILE is a path, or the end of one.
    """
    if not file.strip():
        raise click.BadParameter("it is empty.", param_hint="FILE")
    is_from_here = not any(map(options.get, ("folder", "everywhere", "thread"))) and os.path.lexists(file)
    await _print(os.path.abspath(file) if is_from_here else file, **options)  # noqa: PTH100 - a link keeps its own name


@click.command()
@_options
@run_async
async def failures(**options: Any) -> None:
    """Print the tool calls that failed in this project."""
    await _print(None, **options)


async def _print(
    file: str | None,
    thread: str | None,
    folder: Path | None,
    everywhere: bool,
    since: str | None,
    until: str | None,
    limit: int,
    as_json: bool,
) -> None:
    from ...api.dates import parse_date
    from ...api.history.activity import blocks_of, entries_of, find_activity
    from ...api.history.search import Search, as_chosen, caught_up

    async with open_call(thread) as call:
        start, end = parse_date("--since", since), parse_date("--until", until)
        project = await chosen_project(call, folder, everywhere)
        search = Search(text="", owner=call.access.owner, since=start, until=end)
        covered = await caught_up(call, *await as_chosen(call, search, project, None))
        heading, found = await find_activity(call, covered, project or call.project, file, failed=file is None)
        entries = await entries_of(call, found[-limit:])
    if as_json:
        echo_json(entries)
    elif entries:
        click.echo(styled("\n\n".join(blocks_of(entries, None, _DETAIL_BYTES))))
    if len(found) > limit:
        heading += f" These are the latest {limit:,}. --limit shows more."
    remark(heading + " --all covers every project." * (not found and not everywhere and not thread))
