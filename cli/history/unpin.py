import re

import click

from ..choosing import open_call
from ..output import echo_table, remark, styled
from ..running import run_async

_PREVIEW_CHARACTERS = 80


@click.command()
@click.argument("item", metavar="[ID]", required=False)
@click.option("--undo", is_flag=True, help="Let the message into hints again.")
@run_async
async def unpin(item: str | None, undo: bool) -> None:
    """Keep one of your messages out of later hints and recaps.

    They hold on to a message that reads as a rule, and can be wrong about that. Search still finds it. With no ID,
    list this project's unpinned messages.
    """
    from ...api.history.pins import set_unpinned, unpinned_messages

    if (undo or item is not None) and not re.fullmatch(r"#?[0-9]{1,18}", item or ""):
        raise click.UsageError("Give a message's id, such as 12. `rethread hint` shows them.")
    async with open_call() as call:
        if item is None:
            messages = await unpinned_messages(call.access, call.project)
            echo_table(["ID", "MESSAGE"], [[f"#{one.id}", one.head(_PREVIEW_CHARACTERS)] for one in messages])
            remark("" if messages else "No message of this project is unpinned.")
        else:
            message = await set_unpinned(call.access, int(item.removeprefix("#")), is_unpinned=not undo)
            outcome = "can be in hints again" if undo else "stays out of later hints"
            click.echo(styled(f"#{message.id} {outcome}: {' '.join(message.head(_PREVIEW_CHARACTERS).split())}"))
