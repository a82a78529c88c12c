import sys
from pathlib import Path

import click

from .running import run_async


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@run_async
async def import_command(paths: tuple[Path, ...]) -> None:
    """Bring in past conversations from PATHS, or from every known client's folder.

    It is safe to interrupt, and a second run adds only what is new.
    """
    await import_paths(paths)


async def import_paths(paths: tuple[Path, ...]) -> None:
    from ..api.importing import find_sources, import_sources
    from ..api.replies import plural
    from ..api.service import open_service
    from ..compaction.text import one_line

    sources = find_sources(paths)
    if not sources:
        where = "there" if paths else "in any known client's folder"
        click.echo(f"No transcripts were found {where}. `rethread import PATH` takes a file or a folder.")
        return
    size = sum(source.size for source in sources)
    async with open_service() as service:
        with click.progressbar(length=size, label="Importing", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
            report = await import_sources(service, sources, bar.update)
    problems = [
        *(f"Skipped {path}: {reason}." for path, reason in report.skipped.items()),
        *(f"Could not read {plural(count, 'record')} in {path}." for path, count in report.unreadable.items()),
        *(f"Could not read {path}: {reason}." for path, reason in report.failed.items()),
    ]
    for problem in problems:
        click.echo(one_line(problem), err=True)
    click.echo(
        f"Read {plural(report.files, 'file')} ({size / 1e6:,.1f} MB): "
        f"{plural(report.items, 'new item')} in {plural(len(report.thread_ids), 'thread')}."
    )
    if report.failed or not report.files:
        sys.exit(1)
