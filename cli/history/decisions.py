from typing import TYPE_CHECKING

import click

from ..choosing import ListsByDefault, open_call, thread_option
from ..output import echo_json, echo_table, json_option, remark, styled
from ..running import run_async

if TYPE_CHECKING:
    from ...api.calls.call import Call
    from ...compaction.ledger.entries import Entry


@click.group(cls=ListsByDefault)
def decisions() -> None:
    """List, cancel and restore a thread's goals and constraints.

    Without --thread, those of this project's latest thread. A NAME is a decision's, or some words that only it has.
    """


@decisions.command("list")
@thread_option
@json_option
@run_async
async def list_decisions(thread: str | None, as_json: bool) -> None:
    """List them, latest change first. This is the default."""
    from ...api.history.decisions import ledger_entries
    from ...compaction.text import age

    async with open_call(thread, or_latest=True) as call:
        entries = await ledger_entries(call)
    if as_json:
        echo_json([_described(entry) for entry in entries])
    else:
        rows = [[one.name, _kind(one), one.status, age(one.latest.at), one.description] for one in entries]
        echo_table(["NAME", "KIND", "STATE", "CHANGED", "DETAILS"], rows)
    if not entries or thread is None:
        remark(f"These are of thread {call.name}." if entries else f"Thread {call.name} has no decisions.")


@decisions.command()
@click.argument("name")
@thread_option
@run_async
async def cancel(name: str, thread: str | None) -> None:
    """Cancel a goal, or lift a constraint."""
    from ...api.history.decisions import end_in_person

    async with open_call(thread, or_latest=True, exact=True) as call:
        _echo(await end_in_person(call, name), call)


@decisions.command()
@click.argument("name")
@thread_option
@run_async
async def restore(name: str, thread: str | None) -> None:
    """Bring a goal or a constraint back."""
    from ...api.history.decisions import restore_in_person

    async with open_call(thread, or_latest=True, exact=True) as call:
        _echo(await restore_in_person(call, name), call)


def _kind(entry: "Entry") -> str:
    return "constraint" if entry.is_constraint else "goal"


def _described(entry: "Entry") -> dict[str, object]:
    return {
        "name": entry.name,
        "kind": _kind(entry),
        "status": entry.status,
        "text": entry.description,
        "at": entry.latest.at,
        "source_item": entry.latest.source_item,
    }


def _echo(entry: "Entry", call: "Call") -> None:
    click.echo(styled(f"The {_kind(entry)} {entry.name!r} is now {entry.status} in thread {call.name}."))
