import sys
from pathlib import Path

import click

from ..choosing import folder_option, owner_option, thread_option
from ..output import remark, visible
from ..running import run_async


def _item_ids(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> tuple[int, ...]:
    numbers = [one.removeprefix("#") for one in given]
    if not all(number.isdecimal() and len(number) <= 18 for number in numbers):
        raise click.BadParameter("an item's id is a number such as 123. For a thread, use --thread.")
    return tuple(map(int, numbers))


@click.command()
@click.argument("ids", nargs=-1, callback=_item_ids)
@thread_option
@folder_option(help="The project whose own folder this is.")
@click.option("--before", metavar="DATE", help="Only what is older than a date, or an age such as 90d.")
@click.option("--note", metavar="PATH", help="Only this note of --thread or --project, in all its versions.")
@owner_option
@click.option("--dry-run", "-n", is_flag=True, help="Say what would go, and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@run_async
async def forget(
    ids: tuple[int, ...],
    thread: str | None,
    folder: Path | None,
    before: str | None,
    note: str | None,
    owner: str | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Remove items, a thread, a project, an owner's history or all before a date, for good.

    It says what will go, and asks. No later import brings it back. The clients' own transcripts, and exports made
    earlier, are not touched.
    """
    from ...api.data import forgetting
    from ...api.data.preview import preview
    from ...api.data.preview_wording import describe
    from ...api.data.quotes import Quotes
    from ...api.data.targets import choose
    from ...api.service import open_service
    from ...api.sync.membership import sync_elsewhere

    async with open_service() as service:
        was_unfinished = not dry_run and await forgetting.finish_interrupted(service)
        if not ids and all(option is None for option in (thread, folder, before, note, owner)):
            if not was_unfinished:
                raise click.UsageError("Say what to forget: item ids, --thread, --project, --owner or --before.")
            click.echo("Finished clearing the store's files.")
            return
        target = await choose(
            service, items=ids, thread=thread, folder=folder, before=before, note=note, owner=owner, exact=yes
        )
        quotes = Quotes()
        if not (found := await preview(service, target, quotes)):
            click.echo("The store holds nothing of that, so nothing was forgotten.")
            return
        click.echo(visible(describe(found, with_text=dry_run or not yes)))
        if dry_run:
            return
        if not yes and not _confirmed():
            raise click.ClickException("Nothing was forgotten." + " Pass --yes to go ahead." * (not sys.stdin.isatty()))
        remark("Rewriting the store and its search index.")
        await forgetting.forget(service, target, quotes)
        sync_elsewhere(service.folder)
    click.echo("Forgotten. The clients' own transcripts, and earlier exports and backups, were not touched.")
    if service.is_one_of_many:
        click.echo(
            "Each running server now clears its own index. The database's write-ahead log, its replicas and the free "
            "space in its files may still hold the text."
        )


def _confirmed() -> bool:
    try:
        return click.confirm("This cannot be undone. Forget it?")
    except click.Abort:
        return False
