import click

from ..choosing import complete_thread, open_call, thread_option
from ..output import echo_json, json_option, styled
from ..running import run_async


@click.command()
@click.argument("name", metavar="[THREAD]", required=False, shell_complete=complete_thread)
@thread_option
@json_option
@run_async
async def hint(name: str | None, thread: str | None, as_json: bool) -> None:
    """Print the hint that a new window would start with.

    With no THREAD, that of this project's latest.
    """
    from ...api.window.hint import current_hint

    if name and thread:
        raise click.UsageError("Give THREAD or --thread, not both.")
    async with open_call(name or thread, or_latest=True) as call:
        text = await current_hint(call)
    if as_json:
        echo_json({"thread": call.name, "text": text})
    else:
        click.echo(styled(text))
