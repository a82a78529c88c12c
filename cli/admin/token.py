import click

from ..running import run_async
from .serve import DEFAULT_PORT


@click.group()
def token() -> None:
    """Create, list and revoke the bearer tokens of `serve --http`."""


@token.command()
@click.argument("label", default="")
@click.option(
    "--owner",
    metavar="NAME",
    help='Whose threads it reaches. "local" reads this machine\'s own history.  [default: default]',
)
@click.option("--url", default=f"http://127.0.0.1:{DEFAULT_PORT}/mcp", show_default=True, help="For the snippet.")
@run_async
async def create(label: str, owner: str | None, url: str) -> None:
    """Print a new token, and the snippet for a client. LABEL says what it is for."""
    from ...api.admin.tokens import DEFAULT_OWNER, create_token
    from ...api.service import open_service

    async with open_service() as service:
        created = await create_token(service, DEFAULT_OWNER if owner is None else owner, label)
    click.echo(created.instructions(url))


@token.command("list")
@run_async
async def list_command() -> None:
    """List the tokens by number. Their secrets are not stored."""
    from ...api.admin.tokens import list_tokens
    from ...api.service import open_service
    from ...api.wording import when

    async with open_service() as service:
        tokens = await list_tokens(service)
    for one in tokens:
        state = "active" if one.revoked_at is None else f"revoked {when(one.revoked_at)}"
        click.echo(f'{one.id}  owner "{one.owner}", made {when(one.created_at)}, {state}  {one.label}'.rstrip())
    if not tokens:
        click.echo("There are no tokens. `rethread token create` makes one.")


@token.command()
@click.argument("number_or_label")
@run_async
async def revoke(number_or_label: str) -> None:
    """Stop a token from working, at once, in running servers too."""
    from ...api.admin.tokens import revoke_token
    from ...api.service import open_service

    async with open_service() as service:
        revoked = await revoke_token(service, number_or_label)
    click.echo(f"Token {revoked.id} is revoked. Its owner's threads are kept.")
