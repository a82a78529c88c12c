from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..choosing import ListsByDefault, chosen_project, owner_option, project_option
from ..output import echo_json, echo_table, json_option, remark, styled
from ..running import run_async

if TYPE_CHECKING:
    from ...api.projects.project import Project
    from ...api.projects.rules import RuleView
    from ...compaction.ledger.rules import Rule

_STATES = {"binding": "in force", "proposed": "proposed", "lifted": "lifted"}


@click.group(cls=ListsByDefault)
def rules() -> None:
    """List, add and lift the rules that hold in all of this project's threads.

    A RULE is its id, which works from any folder, or some words that only it has.
    """


@rules.command("list")
@project_option
@owner_option
@click.option("--lifted", is_flag=True, help="Those that were lifted or declined.")
@json_option
@run_async
async def list_rules(folder: Path | None, owner: str | None, lifted: bool, as_json: bool) -> None:
    """List those in force, and those that an agent or a teammate proposed. This is the default."""
    from ...api.projects.rules import view_rules
    from ...compaction.text import age

    async with _open_project(folder, owner) as project:
        views = await (view_rules(project, "lifted") if lifted else view_rules(project, "binding", "proposed"))
    if as_json:
        echo_json(views)
    else:
        rows = [[v.id, _state(v), age(v.at), v.thread.short_name if v.thread else "-", v.text] for v in views]
        echo_table(["RULE", "STATE", "CHANGED", "THREAD", "TEXT"], rows)
    if not views:
        remark("No rule was lifted." if lifted else f"{project.name} has no rules. `rethread rules add` sets one.")
    elif any(view.status == "proposed" for view in views):
        remark("A proposed rule holds after `rethread rules accept RULE`. `lift` declines it.")


@rules.command()
@click.argument("text")
@project_option
@owner_option
@run_async
async def add(text: str, folder: Path | None, owner: str | None) -> None:
    """Set a rule."""
    from ...api.projects.rules import add_rule

    async with _open_project(folder, owner) as project:
        _echo(await add_rule(project, text), project)


@rules.command()
@click.argument("rule")
@project_option
@owner_option
@run_async
async def accept(rule: str, folder: Path | None, owner: str | None) -> None:
    """Put a proposed rule in force, or a lifted one again."""
    from ...api.projects.rules import accept_rule

    async with _open_project(folder, owner, rule) as project:
        _echo(await accept_rule(project, rule), project)


@rules.command()
@click.argument("rule")
@click.argument("text")
@project_option
@owner_option
@run_async
async def reword(rule: str, text: str, folder: Path | None, owner: str | None) -> None:
    """Replace a rule's text."""
    from ...api.projects.rules import reword_rule

    async with _open_project(folder, owner, rule) as project:
        _echo(await reword_rule(project, rule, text), project)


@rules.command()
@click.argument("rule")
@project_option
@owner_option
@run_async
async def lift(rule: str, folder: Path | None, owner: str | None) -> None:
    """End a rule, or decline a proposed one."""
    from ...api.projects.rules import lift_rule

    async with _open_project(folder, owner, rule) as project:
        _echo(await lift_rule(project, rule), project)


@asynccontextmanager
async def _open_project(folder: Path | None, owner: str | None, rule: str = "") -> AsyncIterator["Project"]:
    from ...api.calls.access import Access
    from ...api.calls.call import Call
    from ...api.calls.request import Request
    from ...api.projects.project import Project
    from ...api.projects.rules import project_with_rule
    from ...api.service import open_service
    from ...api.teams.catching_up import with_teams

    async with open_service() as service:
        access = Access(service, await with_teams(service, Request(owner=owner)) if owner else None)
        project = Project(access, await chosen_project(Call(access), folder) or "")
        yield await project_with_rule(project, rule) if rule and not folder else project


def _state(rule: "RuleView") -> str:
    return _STATES[rule.status] + (f", from {rule.author}" if rule.author else "")


def _echo(rule: "Rule", project: "Project") -> None:
    click.echo(styled(f"Rule {rule.id} is {_STATES[rule.status]} in {project.name}: {rule.text}"))
