import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..choosing import owner_option, project_option, thread_option
from ..output import remark, size, visible
from ..running import run_async

if TYPE_CHECKING:
    from ...api.data.exporting import Format

_SECONDS_TO_CATCH_UP = 600
_FORMATS: dict[str, "Format"] = {".md": "markdown", ".jsonl": "jsonl", ".db": "backup"}


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@thread_option
@project_option
@owner_option
@click.option("--format", "-f", type=click.Choice(list(_FORMATS.values())), help="In place of what FILE's ending says.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@run_async
async def export(
    file: Path | None, thread: str | None, folder: Path | None, owner: str | None, format: "Format | None", force: bool
) -> None:
    """Write the store, a project or a thread to FILE, or to standard output.

    \b
    FILE.md     Markdown, to read. The default for standard output.
    FILE.jsonl  Everything, for `rethread import` to restore.
    FILE.db     A backup of the whole database. Servers may keep running.
    """
    from ...api.data.exporting import plan_export
    from ...api.data.targets import catch_up, choose
    from ...api.service import open_service
    from ...api.wording import plural

    file = None if file == Path("-") else file
    format = format or (_FORMATS.get(file.suffix.lower()) if file else "markdown")
    if format is None:
        raise click.UsageError("End FILE in .md, .jsonl or .db, or give --format. For a thread, use --thread.")
    if format == "backup" and (file is None or (thread, folder, owner) != (None, None, None)):
        raise click.UsageError("A backup is a FILE that holds the whole store. For a part, or a pipe, use jsonl.")
    if file and file.exists() and not (force and file.is_file()):
        raise click.UsageError(f"{file} exists. Choose another name, or replace a file with --force.")
    async with open_service() as service:
        target = await choose(service, thread=thread, folder=folder, owner=owner, widens=True)
        remark(await catch_up(service, target, _SECONDS_TO_CATCH_UP))
        planned = await plan_export(service, target)
        if not planned.spans and (folder or owner is not None):
            raise click.ClickException("No thread is stored there. `rethread threads --all` lists them.")
        if not planned.spans:  # as from a mistyped RETHREAD_HOME, which must not cost a good backup
            raise click.ClickException(f"The store in {service.folder} holds no threads, so nothing was exported.")
        if file:
            planned.save(file, format)
            remark(f"Wrote {plural(len(planned.spans), 'thread')} to {file} ({size(file.stat().st_size)}).")
        else:
            write = _write_to_terminal if sys.stdout.isatty() else sys.stdout.buffer.write
            planned.write(format, write)
            sys.stdout.flush()  # while a failure can still be explained


def _write_to_terminal(data: bytes) -> None:
    click.echo(visible(data.decode()), nl=False)
