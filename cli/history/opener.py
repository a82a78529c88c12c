import click

from ..choosing import open_call
from ..output import echo_json, json_option, styled
from ..running import run_async


@click.command()
@json_option
@run_async
async def opener(as_json: bool) -> None:
    """Print what a new conversation in this folder would be told."""
    from ...api.projects.folders import branch_of, working_folder
    from ...api.projects.opener import opener_of
    from ...api.projects.project import Project

    async with open_call() as call:
        text = await opener_of(Project(call.access, call.project), branch_of(working_folder()))
        is_enabled = call.access.settings.opener.enabled
    if as_json:
        echo_json({"text": text, "enabled": is_enabled})
        return
    click.echo(styled(text) or "This project has no rules, notes or earlier conversations, so its opener is empty.")
    if not is_enabled:
        click.echo("The setting `opener.enabled` is false, so no conversation is told this.", err=True)
