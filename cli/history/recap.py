import click

from ..choosing import complete_thread, open_call, thread_option
from ..output import echo_json, json_option, styled
from ..running import run_async


@click.command()
@click.argument("name", metavar="[THREAD]", required=False, shell_complete=complete_thread)
@thread_option
@click.option("--window", type=click.IntRange(1, 2**40), metavar="N", help="Only this window of the thread.")
@click.option("--max-bytes", type=click.IntRange(1000), default=10_000, show_default=True, help="How long it may be.")
@json_option
@run_async
async def recap(name: str | None, thread: str | None, window: int | None, max_bytes: int, as_json: bool) -> None:
    """Print a thread cut down to what matters: who said what, and what was done.

    With no THREAD, this project's latest.
    """
    from ...api.window.recap import recap_of

    if name and thread:
        raise click.UsageError("Give THREAD or --thread, not both.")
    async with open_call(name or thread, or_latest=True) as call:
        text, chosen = await recap_of(call, max_bytes, window)
    if as_json:
        echo_json({"thread": call.name, "text": text, "lines": chosen.lines})
    else:
        click.echo(styled(text))
