import click

from ..output import visible
from ..running import run_async


@click.group()
def database() -> None:
    """Move the store to PostgreSQL, or back.

    RETHREAD_DATABASE_URL names the database. Stop the servers first: what they write afterwards stays behind.
    """


@database.command("move-in")
@run_async
async def move_in_command() -> None:
    """Copy the data folder's store into an empty database, with its ids and tokens."""
    from ...api.data.moving import move_in
    from ...api.service import open_service

    async with open_service() as service:
        click.echo(visible(await move_in(service)))


@database.command("move-out")
@run_async
async def move_out_command() -> None:
    """Copy the database into a new store in the data folder, with its ids and tokens."""
    from ...api.data.moving import move_out
    from ...api.service import open_service

    async with open_service() as service:
        click.echo(visible(await move_out(service)))
