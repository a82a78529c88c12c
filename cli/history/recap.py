from pathlib import Path

import click

from ..choosing import (
    all_option,
    chosen_project,
    named_thread,
    open_call,
    project_option,
    since_option,
    thread_argument,
    thread_option,
    until_option,
)
from ..output import echo_json, json_option, remark, styled
from ..running import run_async


@click.command()
@thread_argument
@thread_option
@click.option("--window", type=click.IntRange(1, 2**40), metavar="N", help="Only this window of the thread.")
@since_option
@until_option
@project_option
@all_option
@click.option("--max-bytes", type=click.IntRange(1000), default=10_000, show_default=True, help="How long it may be.")
@json_option
@run_async
async def recap(
    name: str | None,
    thread: str | None,
    window: int | None,
    since: str | None,
    until: str | None,
    folder: Path | None,
    everywhere: bool,
    max_bytes: int,
    as_json: bool,
) -> None:
    """Print a thread cut down to what matters: who said what, and what was done.

    With no THREAD, this project's latest. With --since or --until, each of its threads that was active then, in at
    least 700 bytes.
    """
    from ...api.window.recap import recap_of

    name = named_thread(name, thread)
    if since or until:
        if window or (name and (folder or everywhere)):
            raise click.UsageError("A period cannot go with --window, nor THREAD with --project or --all.")
        await _recap_period(name, folder, everywhere, since, until, max_bytes, as_json)
        return
    if folder or everywhere:
        raise click.UsageError("--project and --all go with --since or --until.")
    async with open_call(name, or_latest=True) as call:
        text, chosen = await recap_of(call, max_bytes, window)
    if as_json:
        echo_json({"thread": call.name, "text": text, "lines": chosen.lines})
    else:
        click.echo(styled(text))


async def _recap_period(
    name: str | None,
    folder: Path | None,
    everywhere: bool,
    since: str | None,
    until: str | None,
    max_bytes: int,
    as_json: bool,
) -> None:
    from ...api.dates import check_period, parse_date
    from ...api.history.threads import recent_threads
    from ...api.window.recap import Selection, recaps_during
    from ...api.wording import thread_line

    period = Selection(since=parse_date("--since", since), until=parse_date("--until", until))
    check_period(period.since, period.until)
    async with open_call(name) as call:
        project = await chosen_project(call, folder, everywhere)
        threads = (
            [call.thread] if call.thread else (await recent_threads(call.access, 10**9, project, period=period))[0]
        )
        threads.reverse()
        recaps = list(zip(threads, await recaps_during(call, threads, period, max_bytes), strict=True))
    if as_json:
        echo_json([{"thread": thread.name, "text": one.text, "lines": one.lines} for thread, one in recaps])
    elif recaps:
        click.echo(
            "\n\n".join(f"{styled(thread_line(thread), bold=True)}\n{styled(one.text)}" for thread, one in recaps)
        )
    if not recaps:
        remark("No thread was active then." + " --all covers every project." * (not everywhere))
