import codecs
import gc
import sys
from pathlib import Path

import click

from ...api import RethreadError

_SECONDS_TO_CATCH_UP = 0.5
_LARGEST_WAITED_FOR = 20_000_000  # bytes. Of a larger transcript one batch is read, and the server does the rest.
_SECONDS_FOR_A_BUSY_STORE = 1  # if its format has to be upgraded first
_MOMENTS_TO_SYNC = ("start", "stop", "end")


@click.command()
@click.argument("name", metavar="CLIENT")
@click.option("--home", type=click.Path(path_type=Path), help="The data folder, in place of RETHREAD_HOME.")
def hook(name: str, home: Path | None) -> None:
    """Answer one of CLIENT's hooks, whose input is JSON on standard input.

    `rethread setup` installs the hooks. Whatever goes wrong, this exits with 0, so that the client carries on.
    """
    gc.disable()  # in so short a life, collecting only costs time
    import asyncio
    import json

    from ...api.calls.request import Request
    from ...api.hooks.answer import answer_hook
    from ...api.service import open_service
    from ...api.sync.membership import sync_elsewhere
    from ...clients import client_named
    from ...clients.hooks.events import HookEvent

    client, event, text = client_named(name), None, ""

    async def answer(event: HookEvent) -> str:
        is_huge = (path := Path(event.transcript)).is_file() and path.stat().st_size > _LARGEST_WAITED_FOR
        async with open_service(home, busy_timeout=_SECONDS_FOR_A_BUSY_STORE) as service:
            request = Request(client=client, catch_up_seconds=0 if is_huge else _SECONDS_TO_CATCH_UP)
            text = await answer_hook(service, request, event)
        if event.moment in _MOMENTS_TO_SYNC:
            sync_elsewhere(service.folder)
        return text

    try:
        if not client.name:
            raise RethreadError(f"There is no client {name!r}. `rethread setup` writes the right command.")
        payload = sys.stdin.buffer.read().lstrip(codecs.BOM_UTF8)  # Cursor on Windows may send two
        if event := client.hooks.event(json.loads(payload)):
            text = asyncio.run(answer(event))
    except Exception as error:
        # Only our own messages are sure not to quote the conversation.
        click.echo(f"rethread hook: {error if isinstance(error, RethreadError) else type(error).__name__}", err=True)
    if event:
        click.echo(client.hooks.output(event, text), nl=False)
    gc.freeze()  # which spares the collection at exit too
