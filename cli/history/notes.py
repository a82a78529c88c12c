from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...api import RethreadError
from ..choosing import ListsByDefault, all_option, chosen_project, complete, open_call, project_option, thread_option
from ..output import echo_json, echo_table, json_option, remark, size, styled
from ..running import run_async

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from ...api.calls.call import Call
    from ...api.history.notes import Change
    from ...api.projects.project import Project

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
shared_option = click.option("--shared", is_flag=True, help="Only among the notes that the project's threads share.")


@click.group(cls=ListsByDefault)
def notes() -> None:
    """List, read, edit, rename and delete notes, and see how they changed.

    Without --thread, a PATH means the note that this project's threads share, else the most recently written one.
    """


@notes.command("list")
@thread_option
@project_option
@all_option
@shared_option
@click.option("--deleted", is_flag=True, help="Those that `restore` can bring back.")
@json_option
@run_async
async def list_notes(
    thread: str | None, folder: Path | None, everywhere: bool, shared: bool, deleted: bool, as_json: bool
) -> None:
    """List this project's notes, newest first. This is the default.

    The shared ones come first. With --json, they are given only with --shared.
    """
    from ...api.history.notes import notes_in, view_notes
    from ...api.projects.notes import shared_notes_in
    from ...compaction.text import age

    async with open_call(thread) as call:
        project = await chosen_project(call, folder, everywhere)
        views = [] if shared else await view_notes(call.access, await notes_in(call, project, deleted=deleted))
        of_projects = await shared_notes_in(call.access, project, deleted=deleted) if shared or not thread else []
    if as_json:
        echo_json(of_projects if shared else views)
    else:
        rows = [[n.path, str(n.version), size(n.size), age(n.at), "shared", f"by {n.writers}"] for n in of_projects]
        for note in views:
            written = age(note.at) + (note.replaced_in and f", replaced in {note.replaced_in}")
            rows.append(
                [note.path, str(note.version), size(note.size), written, note.thread.short_name, note.thread.title]
            )
        echo_table(["PATH", "VERSION", "SIZE", "WRITTEN", "THREAD", "TITLE"], rows)
    if not views and not of_projects:
        absence = f"no {'deleted ' * deleted}{'shared ' * shared}notes."
        remark(
            f"There are {absence}" if thread or everywhere else f"{project} has {absence} --all lists every project's."
        )


@notes.command()
@path_argument
@thread_option
@project_option
@click.option("--version", type=click.IntRange(min=1), metavar="N", help="An earlier version.")
@json_option
@run_async
async def read(path: str, thread: str | None, folder: Path | None, version: int | None, as_json: bool) -> None:
    """Print a note whole."""
    from msgspec.structs import asdict

    from ...api.history.notes import open_note, view_notes
    from ...api.projects.notes import cancelled_in, open_project_note
    from ...api.projects.project import Project

    async with _open_note(path, thread, folder) as (holder, path):
        if isinstance(holder, Project):
            view, text = await open_project_note(holder, path, version)
            notice = "; ".join(filter(None, (f"A shared note, {view.origin}", await cancelled_in(holder, text))))
        else:
            opened = await open_note(holder, path, version)
            [view], text, notice = await view_notes(holder.access, [opened.note]), opened.text, opened.notice
    if as_json:
        echo_json(asdict(view) | {"text": text, "caveat": notice})
    else:
        click.echo(styled(text), nl=not text.endswith("\n"))
        remark(notice)


@notes.command()
@path_argument
@thread_option
@project_option
@shared_option
@run_async
async def edit(path: str, thread: str | None, folder: Path | None, shared: bool) -> None:
    """Edit a note in $EDITOR, and save it as a new version.

    A new PATH starts a note in this project's latest thread, or with --shared one for all of its threads.
    """
    from .editing import edit_note

    async with _open_note(path, thread, folder, may_be_new=True, shared=shared, exact=True) as (holder, path):
        click.echo(styled(await edit_note(holder, path)))


@notes.command()
@path_argument
@click.argument("new_path")
@thread_option
@project_option
@run_async
async def rename(path: str, new_path: str, thread: str | None, folder: Path | None) -> None:
    """Move a note to a path that is free."""
    from ...api.history.notes import rename_note
    from ...api.projects.notes import rename_project_note
    from ...api.projects.project import Project

    async with _open_note(path, thread, folder, exact=True) as (holder, path):
        if isinstance(holder, Project):
            note = await rename_project_note(holder, path, new_path)
        else:
            note = await rename_note(holder, path, new_path)
    click.echo(styled(f"Renamed {path} to {note.path} in {holder.name}."))


@notes.command()
@path_argument
@thread_option
@project_option
@run_async
async def delete(path: str, thread: str | None, folder: Path | None) -> None:
    """Take a note out of lists, hints and search. Its versions stay until you `forget` them."""
    from ...api.history.notes import delete_note
    from ...api.projects.notes import delete_project_note
    from ...api.projects.project import Project

    async with _open_note(path, thread, folder, exact=True) as (holder, path):
        await (delete_project_note(holder, path) if isinstance(holder, Project) else delete_note(holder, path))
    click.echo(styled(f"Deleted {path} in {holder.name}. `rethread notes restore` brings it back."))


@notes.command()
@path_argument
@thread_option
@project_option
@run_async
async def restore(path: str, thread: str | None, folder: Path | None) -> None:
    """Bring back a deleted note."""
    from ...api.history.notes import restore_note
    from ...api.projects.notes import restore_project_note
    from ...api.projects.project import Project

    async with _open_note(path, thread, folder, deleted_first=True, exact=True) as (holder, path):
        await (restore_project_note(holder, path) if isinstance(holder, Project) else restore_note(holder, path))
    click.echo(styled(f"Restored {path} in {holder.name}."))


@notes.command()
@path_argument
@thread_option
@project_option
@click.option("--limit", "-n", type=click.IntRange(min=1), default=20, metavar="N", help="How many; 20 by default.")
@json_option
@run_async
async def history(path: str, thread: str | None, folder: Path | None, limit: int, as_json: bool) -> None:
    """Print a note's versions, newest first, with what each changed."""
    from ...api.history.notes import change_in, versions_of
    from ...api.projects.notes import project_note_changes
    from ...api.projects.project import Project

    async with _open_note(path, thread, folder) as (holder, path):
        if isinstance(holder, Project):
            changes = await project_note_changes(holder, path, limit)
            count = changes[0].version
        else:
            count = len(versions := await versions_of(holder, path))
            changes = [await change_in(holder, versions, place) for place in reversed(range(count)[-limit:])]
    if as_json:
        echo_json(changes)
    else:
        click.echo("\n\n".join(map(_shown, changes)))
    if count > limit:
        remark(f"These are the latest {limit:,} of {count:,} versions. --limit shows more.")


@asynccontextmanager
async def _open_note(
    path: str,
    thread: str | None,
    folder: Path | None,
    *,
    may_be_new: bool = False,
    shared: bool = False,
    deleted_first: bool = False,
    exact: bool = False,
) -> AsyncIterator[tuple["Call | Project", str]]:
    """The project or a call on the thread that the note is in, and the note's path as it is stored."""
    from ...api.calls.opening import open_by_prefix
    from ...api.history.notes import notes_in, view_notes
    from ...api.names import check_path
    from ...api.projects.notes import project_notes
    from ...api.projects.project import Project

    if shared and thread is not None:
        raise click.UsageError("Give --shared or --thread, not both.")
    path, found = check_path(path), []
    async with open_call(thread, exact=exact) as call:
        project = Project(call.access, await chosen_project(call, folder) or "")
        for deleted in (deleted_first, not deleted_first):
            of_project = await project_notes(project, deleted=deleted) if thread is None else []
            if shared or any(note.path == path for note in of_project):
                yield project, path
                return
            found = [note for note in await notes_in(call, project.name, deleted=deleted) if note.path == path]
            if found or may_be_new:
                break
        if not found and not may_be_new:
            where, listing = (f"Thread {call.name}", f" -t {thread}") if thread else (project.name, " --all")
            raise RethreadError(f"{where} has no note {path!r}. `rethread notes{listing}` lists those there are.")
        if folder and not found:
            raise click.UsageError("Start a note in another project with --shared, or name a thread with --thread.")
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

    writer = change.earlier_thread and f" of thread {change.earlier_thread}"
    heading = styled(f"version {change.version}{writer}", fg="cyan", bold=True)
    details = styled(f"{when(change.at)}, window {change.window}, {size(change.size)}", dim=True)
    lines = (styled(line.sign.strip("@") + line.text, **_DIFFERENCE_STYLES[line.sign]) for line in change.lines)
    return "\n".join([f"{heading} {details}", *lines])
