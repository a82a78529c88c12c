import click

from ..output import echo_table, remark, size
from ..running import run_async


@click.command()
@click.argument("new_size", metavar="[SIZE]", required=False)
@click.option("--owner", metavar="NAME", help="Set it for this owner alone.")
@run_async
async def quota(new_size: str | None, owner: str | None) -> None:
    """Show how much each owner keeps on this server, or set how much they may.

    A SIZE such as 20GB holds for every owner who has none of their own. The word default takes it back.
    """
    from ...api.admin.quotas import set_quota, uses
    from ...api.service import open_service

    async with open_service() as service:
        if new_size is not None:
            await set_quota(service, owner, new_size)
        found = [use for use in await uses(service) if owner in (None, use.owner)]
    echo_table(["OWNER", "USED", "QUOTA"], [[use.owner, size(use.used), size(use.allowed)] for use in found])
    if not found:
        remark("There is no such owner yet. `rethread token create` makes one.")
