import sys
from pathlib import Path

import click

from ...api import RethreadError
from ..output import styled, visible
from ..running import run_async

_COLOURS = {"ok": "green", "note": "yellow", "broken": "red"}


@click.command()
@click.option("--fix", is_flag=True, help="First mend what is safe to mend.")
@run_async
async def doctor(fix: bool) -> None:
    """Check the store, index, vocabulary, clients, server and capture. Exits with 1 if anything is broken."""
    from ...api.admin.doctor import examine
    from ...api.admin.setup import this_installation
    from ...server.handshake import check_handshake

    installation = this_installation()
    if fix:
        await _mend(installation.home)
    findings = [finding async for finding in examine(installation.home)]
    findings.append(await check_handshake(installation))
    for finding in findings:
        state = styled(f"{finding.state:<6}", fg=_COLOURS[finding.state])
        click.echo(f"{state}  {visible(f'{finding.subject}: {finding.text} {finding.advice}'.strip())}")
    if any(finding.state == "broken" for finding in findings):
        sys.exit(1)


async def _mend(home: Path) -> None:
    from ...api.admin.doctor import examine

    async for finding in examine(home):
        if finding.repair:
            try:
                await finding.repair()
                click.echo(f"fixed   {finding.subject}")
            except RethreadError as error:
                click.echo(visible(str(error)), err=True)
