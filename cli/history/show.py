import re
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from ..choosing import complete_thread, open_call, thread_option
from ..output import echo_json, echo_table, json_option, remark, styled, to_json
from ..running import run_async

if TYPE_CHECKING:
    from ...api.calls.call import Call
    from ...api.history.items import ItemView
    from ...api.history.timeline import Outline

# With a leading zero, digits can only be the start of a thread's name.
_IDS = r"#?([1-9]\d{0,17})(?:(?:-|\.\.)#?([1-9]\d{0,17}))?"


@click.command()
@click.argument("target", metavar="[ID | FIRST-LAST | THREAD]", required=False, shell_complete=complete_thread)
@click.option("--around", "-C", type=click.IntRange(0, 10**6), default=0, metavar="N", help="And N items each side.")
@thread_option
@click.option("--window", "-w", type=click.IntRange(1, 10**9), metavar="N", help="The items of this window.")
@click.option("--items", "whole", is_flag=True, help="All items of the thread.")
@json_option
@run_async
async def show(
    target: str | None, around: int, thread: str | None, window: int | None, whole: bool, as_json: bool
) -> None:
    """Print an item, a range of items, or a thread's windows.

    Items are printed whole. With no argument, the thread is this project's latest.
    """
    from ...api.calls.opening import open_by_prefix
    from ...api.history.items import items_between
    from ...api.history.timeline import find_window, outline

    if target and thread:
        raise click.UsageError("Give an argument or --thread, not both.")
    async with open_call() as call:
        if target and not window and not whole and (items := await _items_named(call, target, around)):
            await _echo_items(items, as_json)
            return
        if around:
            raise click.UsageError("--around goes with an item's id.")
        call = await open_by_prefix(call.access, target or thread)
        if window or whole:
            ids = (await find_window(call, window)).ids if window else ()
            await _echo_items(items_between(call, call.lineage[0].thread, *ids), as_json)
        else:
            (echo_json if as_json else _echo_outline)(await outline(call))
        remark(call.warning)


async def _items_named(call: "Call", target: str, around: int) -> AsyncIterator["ItemView"] | None:
    """None if the argument names a thread. Digits do so only where no item has that id."""
    from ...api.calls.access import NotFound
    from ...api.history.items import bounds_around, find_item, items_between
    from ...api.history.threads import threads_starting_with
    from ...api.names import no_such_item

    if not (match := re.fullmatch(_IDS, target.strip())):
        return None
    first, last = int(match[1]), int(match[2] or match[1])
    try:
        _, holder = await find_item(call, first)
    except NotFound:
        if await threads_starting_with(call.access, target):
            return None
        raise no_such_item(first) from None
    if last < first:
        raise click.UsageError(f"{last} comes before {first}. Swap them.")
    return items_between(call, holder, *await bounds_around(call.access, holder, first, last, around))


async def _echo_items(items: AsyncIterator["ItemView"], as_json: bool) -> None:
    """As they are read, since a thread can be larger than memory."""
    count = 0
    async for item in items:
        if as_json:
            click.echo(("," if count else "[") + to_json(item))
        else:
            click.echo("\n" * bool(count) + _shown(item))
        count += 1
    if as_json:
        click.echo("]" if count else "[]")
    elif not count:
        remark("There are no items.")


def _shown(item: "ItemView") -> str:
    from ...api.wording import when

    heading = (
        styled(f"#{item.id}", fg="cyan", bold=True),
        styled(item.label, bold=True),
        styled(f"{when(item.at)}, thread {item.thread}, window {item.window}", dim=True),
    )
    caveat = styled(f"[{item.caveat}]\n", fg="yellow") if item.caveat else ""
    text = styled(item.text).removesuffix("\n")
    return f"{' '.join(heading)}\n{caveat}{text}"


def _echo_outline(outline: "Outline") -> None:
    from ...api.wording import when

    thread = outline.thread
    click.echo(styled(thread.title, bold=True))
    click.echo(styled(", ".join(filter(None, (thread.name, thread.client, thread.project))), dim=True))
    if parent := outline.parent:
        click.echo(styled(f"parent ({thread.relation}): {parent.short_name} {parent.title}"))
    for child in outline.children:
        click.echo(styled(f"child ({child.relation}): {child.short_name} {child.title}"))
    click.echo()
    echo_table(
        ["WINDOW", "STARTED", "OPENED BY", "ITEMS", "TOKENS", "IDS"],
        [
            [
                str(window.number),
                when(window.started_at),
                window.strategy or "-",
                f"{window.items:,}",
                "-" if window.tokens is None else f"{window.tokens:,}",
                f"{window.first_item}-{window.last_item}" if window.items else "-",
            ]
            for window in outline.windows
        ],
    )
    remark("--window N prints a window's items, and --items all of them.")
