import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..output import size
from ..running import run_async

if TYPE_CHECKING:
    from ...api.capture.importing import ImportReport

_MOST_LISTED = 5


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--verbose", "-v", is_flag=True, help="Name every file that was skipped or damaged.")
@run_async
async def import_command(paths: tuple[Path, ...], verbose: bool) -> None:
    """Bring in past conversations from PATHS, or from every known client's folder.

    A path is a transcript, an export as downloaded, a file of messages, or a folder of them.
    It is safe to interrupt, and a second run adds only what is new.
    """
    await import_paths(paths, verbose)


async def import_paths(paths: tuple[Path, ...], verbose: bool = False) -> None:
    from ...api.capture.importing import find_sources, import_sources
    from ...api.service import open_service
    from ...api.wording import plural
    from ...compaction.text import one_line

    sources = find_sources(paths)
    if not sources:
        where = "there" if paths else "in any known client's folder"
        click.echo(f"No transcripts were found {where}. `rethread import PATH` takes a file or a folder.")
        return
    total = sum(source.size for source in sources)
    async with open_service() as service:
        with click.progressbar(length=total, label="Importing", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
            report = await import_sources(service, sources, bar.update)
    for problem in _problems(report, {path.resolve() for path in paths}, verbose):
        click.echo(one_line(problem), err=True)
    click.echo(
        f"Read {plural(report.files, 'file')} ({size(report.size)}): "
        f"{plural(report.items, 'new item')} in {plural(len(report.thread_ids), 'thread')}."
    )
    if report.forgotten:
        click.echo(f"Left out {plural(report.forgotten, 'item')} that this store was told to forget.")
    for remark in report.remarks:
        click.echo(remark)
    if report.failed or not report.files:
        sys.exit(1)


def _problems(report: "ImportReport", named: set[Path], verbose: bool) -> Iterator[str]:
    """A line for each file that failed or that the user named. The rest are counted, if they are many."""
    from ...api.wording import plural

    skipped = report.unknown | dict.fromkeys(report.excluded, "its project is excluded")
    alike = Counter(skipped.values())
    counted: dict[str, list[Path]] = {}
    for path, reason in skipped.items():
        if verbose or path in named or alike[reason] <= _MOST_LISTED:
            yield f"Skipped {path}: {reason}."
        else:
            counted.setdefault(reason, []).append(path)
    for reason, paths in counted.items():
        kinds = Counter(path.suffix.lower() or "other" for path in paths).most_common(_MOST_LISTED)
        shown = ", ".join(f"{count:,} {suffix}" for suffix, count in kinds)
        yield f"Skipped {plural(len(paths), 'file')} ({shown}), each because {reason}. --verbose names them."
    if verbose or len(report.unreadable) <= _MOST_LISTED:
        yield from (f"Could not read {plural(n, 'record')} in {path}." for path, n in report.unreadable.items())
    else:
        records, files = sum(report.unreadable.values()), len(report.unreadable)
        yield f"Could not read {plural(records, 'record')} in {plural(files, 'file')}. --verbose names them."
    yield from (f"Could not read {path}: {reason}." for path, reason in report.failed.items())
