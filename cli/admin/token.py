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
@click.option("--team", metavar="TEAM", help="Also add that owner to this team, which is made if it is new.")
@click.option("--url", default=f"http://127.0.0.1:{DEFAULT_PORT}/mcp", show_default=True, help="For the snippet.")
@run_async
async def create(label: str, owner: str | None, team: str | None, url: str) -> None:
    """Print a new token, and the snippet for a client. LABEL says what it is for."""
    from ...api.admin.tokens import DEFAULT_OWNER, create_token
    from ...api.service import open_service

    if team is not None and owner is None:
        raise click.UsageError("--team needs --owner, the name by which teammates will know that person.")
    async with open_service() as service:
        created = await create_token(service, DEFAULT_OWNER if owner is None else owner, label, team)
    click.echo(created.instructions(url))


@token.command("list")
@run_async
async def list_command() -> None:
    """List the tokens by number, and the clients that signed in with each. Their secrets are not stored."""
    from ...api.admin.grants import grant_number, list_grants
    from ...api.admin.tokens import list_tokens
    from ...api.service import open_service
    from ...api.wording import when

    async with open_service() as service:
        tokens, grants = await list_tokens(service), await list_grants(service)
    for one in tokens:
        state = "active" if one.revoked_at is None else f"revoked {when(one.revoked_at)}"
        click.echo(f'{one.id}  owner "{one.owner}", made {when(one.created_at)}, {state}  {one.label}'.rstrip())
        for grant in (grant for grant in grants if grant.token_id == one.id):
            click.echo(
                f'   {grant_number(one.id, grant.id)}  client "{grant.client_name or grant.client_id}" '
                f"at {grant.redirect_uri}, connected {when(grant.created_at)}, refreshed {when(grant.renewed_at or 0)}"
            )
    if not tokens:
        click.echo("There are no tokens. `rethread token create` makes one.")


@token.command()
@click.argument("number_or_label")
@run_async
async def revoke(number_or_label: str) -> None:
    """Stop a token and its clients from working, at once, in running servers too.

    A client's number, such as 2.5, disconnects that client alone.
    """
    from ...api.admin.tokens import disconnect_client, revoke_token
    from ...api.service import open_service

    async with open_service() as service:
        if await disconnect_client(service, number_or_label):
            click.echo(f"Client {number_or_label} is disconnected. The token that it signed in with still works.")
            return
        revoked = await revoke_token(service, number_or_label)
    click.echo(f"Token {revoked.id} is revoked. Its owner's threads are kept.")
