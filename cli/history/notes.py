from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...api import RethreadError
from ..choosing import all_option, chosen_project, complete, open_call, project_option, thread_option
from ..output import echo_json, echo_table, json_option, remark, size, styled
from ..running import run_async

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from ...api.calls.call import Call
    from ...api.history.notes import Change

_DIFFERENCE_STYLES: dict[str, dict[str, Any]] = {"+": {"fg": "green"}, "-": {"fg": "red"}, "@": {"dim": True}, " ": {}}


def _complete_path(context: click.Context, _parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    async def offers(call: "Call") -> dict[str, str]:
        from ...api.calls.opening import open_by_prefix
        from ...api.history.notes import notes_in

        if thread := context.params.get("thread"):
            call = await open_by_prefix(call.access, thread)
        return {note.path: "" for note in await notes_in(call, call.project)}

    return complete(offers, typed)


path_argument = click.argument("path", shell_complete=_complete_path)


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_no_command = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if names_no_command and not ctx.resilient_parsing else args)


@click.group(cls=_ListsByDefault)
def notes() -> None:
    """List, read and edit notes, and see how they changed.

    Without --thread, a PATH means this project's most recently written note at that path.
    """


@notes.command("list")
@thread_option
@project_option
@all_option
@json_option
@run_async
async def list_notes(thread: str | None, folder: Path | None, everywhere: bool, as_json: bool) -> None:
    """List this project's notes, newest first. This is the default."""
    from ...api.history.notes import notes_in, view_notes
    from ...compaction.text import age

    async with open_call(thread) as call:
        project = chosen_project(call, folder, everywhere)
        views = await view_notes(call.access, await notes_in(call, project))
    if as_json:
        echo_json(views)
    else:
        rows = []
        for note in views:
            written = age(note.at) + (note.replaced_in and f", replaced in {note.replaced_in}")
            rows.append(
                [note.path, str(note.version), size(note.size), written, note.thread.short_name, note.thread.title]
            )
        echo_table(["PATH", "VERSION", "SIZE", "WRITTEN", "THREAD", "TITLE"], rows)
    if not views:
        remark(
            "There are no notes." if thread or everywhere else f"{project} has no notes. --all lists every project's."
        )


@notes.command()
@path_argument
@thread_option
@click.option("--version", type=click.IntRange(min=1), metavar="N", help="An earlier version.")
@json_option
@run_async
async def read(path: str, thread: str | None, version: int | None, as_json: bool) -> None:
    """Print a note whole."""
    from msgspec.structs import asdict

    from ...api.history.notes import open_note, view_notes

    async with _open_note(path, thread) as (call, path):
        opened = await open_note(call, path, version)
        [view] = await view_notes(call.access, [opened.note])
    if as_json:
        echo_json(asdict(view) | {"text": opened.text, "caveat": opened.notice})
    else:
        click.echo(styled(opened.text), nl=not opened.text.endswith("\n"))
        remark(opened.notice)


@notes.command()
@path_argument
@thread_option
@run_async
async def edit(path: str, thread: str | None) -> None:
    """Edit a note in $EDITOR, and save it as a new version.

    A new PATH starts a note in this project's latest thread.
    """
    from .editing import edit_note

    async with _open_note(path, thread, may_be_new=True) as (call, path):
        click.echo(styled(await edit_note(call, path)))


@notes.command()
@path_argument
@thread_option
@click.option("--limit", "-n", type=click.IntRange(min=1), default=20, metavar="N", help="How many; 20 by default.")
@json_option
@run_async
async def history(path: str, thread: str | None, limit: int, as_json: bool) -> None:
    """Print a note's versions, newest first, with what each changed."""
    from ...api.history.notes import change_in, versions_of

    async with _open_note(path, thread) as (call, path):
        versions = await versions_of(call, path)
        changes = [await change_in(call, note) for note in reversed(versions[-limit:])]
    if as_json:
        echo_json(changes)
    else:
        click.echo("\n\n".join(map(_shown, changes)))
    if len(versions) > limit:
        remark(f"These are the latest {limit:,} of {len(versions):,} versions. --limit shows more.")


@asynccontextmanager
async def _open_note(path: str, thread: str | None, *, may_be_new: bool = False) -> AsyncIterator[tuple["Call", str]]:
    """A call on the thread that the note is in, and the note's path as it is stored."""
    from ...api.calls.opening import open_by_prefix
    from ...api.history.notes import notes_in, view_notes
    from ...api.names import check_path

    path = check_path(path)
    async with open_call(thread) as call:
        found = [note for note in await notes_in(call, call.project) if note.path == path]
        if not found and not may_be_new:
            where, listing = (f"Thread {call.name}", f" -t {thread}") if thread else (call.project, " --all")
            raise RethreadError(f"{where} has no note {path!r}. `rethread notes{listing}` lists those there are.")
        if thread is None:
            holders = [view.thread for view in await view_notes(call.access, found[:1])]
            call = await open_by_prefix(call.access, holders[0].name if holders else None)
            if len(found) > 1:
                remark(
                    f"{len(found):,} threads have this note. The latest is {holders[0].short_name}; -t picks another."
                )
        yield call, path
        if thread is None:
            remark(call.warning)


def _shown(change: "Change") -> str:
    from ...api.wording import when

    heading = styled(f"version {change.version}", fg="cyan", bold=True)
    details = styled(f"{when(change.at)}, window {change.window}, {size(change.size)}", dim=True)
    lines = (styled(line.sign.strip("@") + line.text, **_DIFFERENCE_STYLES[line.sign]) for line in change.lines)
    return "\n".join([f"{heading} {details}", *lines])
