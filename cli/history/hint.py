import click

from ..choosing import named_thread, open_call, thread_argument, thread_option
from ..output import echo_json, json_option, styled
from ..running import run_async


@click.command()
@thread_argument
@thread_option
@json_option
@run_async
async def hint(name: str | None, thread: str | None, as_json: bool) -> None:
    """Print the hint that a new window would start with.

    With no THREAD, that of this project's latest.
    """
    from ...api.window.hint import current_hint

    async with open_call(named_thread(name, thread), or_latest=True) as call:
        text = await current_hint(call)
    if as_json:
        echo_json({"thread": call.name, "text": text})
    else:
        click.echo(styled(text))
