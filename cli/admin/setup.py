import sys
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from ...api import RethreadError
from ..output import styled
from ..running import run_async

if TYPE_CHECKING:
    from ...clients.base import Client
    from ...clients.config.files import Installation

_ANY_OTHER = "other"
_VOCABULARY_SECONDS = 15


@click.command()
@click.argument("name", metavar="[CLIENT]", required=False)
@click.option("--reset", is_flag=True, help="Start each new window from a hint and recap, in place of a summary.")
@click.option("--dry-run", is_flag=True, help="Show the changes without making them.")
@click.option("--remove", is_flag=True, help="Take Rethread out of the client. Stored history stays.")
@click.option("--import/--no-import", "imports", default=None, help="Import past conversations, without asking.")
@run_async
async def setup(name: str | None, reset: bool, dry_run: bool, remove: bool, imports: bool | None) -> None:
    """Plug Rethread into CLIENT, or into every client that is installed.

    With `other` as CLIENT, print the settings for any other MCP client.
    """
    from ...api.admin.setup import check_lasting, this_installation

    installation = this_installation(reset=reset)
    if not remove:
        check_lasting(Path(sys.prefix))
    clients = _chosen(name and name.lower(), remove)
    if not clients:
        _print_snippet(installation, is_asked_for=bool(name))
        return
    done = [client for client in clients if _set_up(client, installation, dry_run, remove, is_named=bool(name))]
    if dry_run:
        click.echo("This was a dry run: nothing was changed.")
    elif done and not remove:
        _download(installation.home)
        await _offer_import(done, imports)
    if len(done) < len(clients):
        sys.exit(1)


def _chosen(name: str | None, remove: bool) -> list["Client"]:
    from ...api.admin.setup import configurable_clients

    known = {client.name: client for client in configurable_clients()}
    if name is None:
        return [client for client in known.values() if remove or client.setup.is_installed()]
    if name not in (*known, _ANY_OTHER):
        raise RethreadError(f"There is no client {name!r}. Choose from: {', '.join(known)}, {_ANY_OTHER}.")
    return [known[name]] if name in known else []


def _print_snippet(installation: "Installation", is_asked_for: bool) -> None:
    import json

    from ...clients.config.files import STANDING_INSTRUCTIONS

    opening = "" if is_asked_for else "No known client was found. "
    click.echo(f"{opening}Add this to your MCP client's settings:\n", err=True)
    click.echo(json.dumps({"mcpServers": {"rethread": installation.server}}, indent=2, ensure_ascii=False))
    click.echo(f"\nAnd add this to the agent's standing instructions:\n\n{STANDING_INSTRUCTIONS}", err=True)


def _set_up(client: "Client", installation: "Installation", dry_run: bool, remove: bool, is_named: bool) -> bool:
    from ...api.admin.setup import apply, changes_for

    try:
        changes = changes_for(client, installation, remove=remove)
        if remove and not changes and not is_named:
            return True
        click.echo(styled(client.label, bold=True))
        for change in changes:
            click.echo(f"  {change.verb} {change.path}")
            is_shown = not change.is_own and (dry_run or change.verb == "change")
            for line in change.diff if is_shown else ():
                click.echo(styled(f"    {line}", fg="green" if line.startswith("+") else "red"))
        for backup in () if dry_run else apply(changes):
            click.echo(f"  backup {backup}")
    except RethreadError as error:
        click.echo(f"{client.label}: {error}\n", err=True)
        return False
    if not changes:
        click.echo("  Nothing to remove." if remove else "  Already set up.")
    if not remove and not dry_run:
        if installation.reset and not client.setup.can_reset:
            click.echo("  It has no reset, so --reset changes nothing here.")
        click.echo(indent(client.setup.advice(installation), "  "))
    click.echo()
    return True


def _download(home: Path) -> None:
    from ...api.admin.downloads import fetch_model, fetch_vocabulary, wants_model

    try:
        fetch_vocabulary(home, _VOCABULARY_SECONDS)
    except RethreadError as error:
        click.echo(error, err=True)
    try:
        if wants_model(home):
            click.echo("Downloading the model for search by meaning (24 MB).")
            fetch_model(home)
    except RethreadError as error:
        click.echo(error, err=True)


async def _offer_import(clients: list["Client"], imports: bool | None) -> None:
    from ..data.importing import import_paths

    if imports is False or not (paths := tuple(path for client in clients for path in client.reader.transcripts())):
        return
    if imports is None and not sys.stdin.isatty():
        click.echo("To make your past conversations searchable, run `rethread import`.")
    elif imports or click.confirm("Import your past conversations, to make them searchable?", default=True):
        await import_paths(paths)
