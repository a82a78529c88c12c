from pathlib import Path

import click

from ..choosing import chosen_project, open_call, project_option
from ..output import echo_json, json_option, styled
from ..running import run_async


@click.command()
@project_option
@json_option
@run_async
async def opener(folder: Path | None, as_json: bool) -> None:
    """Print what a new conversation in this folder, or in another project, would be told."""
    from ...api.projects.folders import branch_of, working_folder
    from ...api.projects.opener import opener_of
    from ...api.projects.project import Project

    async with open_call() as call:
        project = Project(call.access, await chosen_project(call, folder) or "")
        place = working_folder() if folder is None else str(folder.absolute()) if folder.is_dir() else ""
        text = await opener_of(project, branch_of(place))
        is_enabled = call.access.settings.opener.enabled
    if as_json:
        echo_json({"text": text, "enabled": is_enabled})
        return
    click.echo(styled(text) or "This project has no rules, notes or earlier conversations, so its opener is empty.")
    if not is_enabled:
        click.echo("The setting `opener.enabled` is false, so no conversation is told this.", err=True)
