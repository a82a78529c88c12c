"""How a command is told which threads it is about, and how the shell completes their names."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..api import RethreadError
from .output import remark, visible

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from ..api.calls.call import Call

_MOST_COMPLETIONS = 50
# Agents choose these names, and bash would put one on the command line unquoted.
_PLAIN_WORD = r"[\w./@+-]+"


class ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_no_command = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if names_no_command and not ctx.resilient_parsing else args)


@asynccontextmanager
async def open_call(
    thread: str | None = None, *, or_latest: bool = False, exact: bool = False
) -> AsyncIterator["Call"]:
    """A call on the thread whose name starts so; with none, on the project's latest if `or_latest` is set."""
    from ..api.calls.access import Access
    from ..api.calls.call import Call
    from ..api.calls.opening import open_by_prefix
    from ..api.service import open_service

    async with open_service() as service:
        access = Access(service)
        call = await open_by_prefix(access, thread, exact=exact) if thread is not None or or_latest else Call(access)
        yield call
        remark(call.warning)


def named_thread(argument: str | None, option: str | None) -> str | None:
    if argument and option:
        raise click.UsageError("Give THREAD or --thread, not both.")
    return argument or option


async def chosen_project(call: "Call", folder: Path | None, everywhere: bool = False) -> str | None:
    """None stands for every project."""
    from ..api.chats.joining import project_given

    if call.thread and (folder or everywhere):
        raise click.UsageError("--thread cannot go with --project or --all.")
    if folder and everywhere:
        raise click.UsageError("Give --project or --all, not both.")
    if everywhere:
        return None
    if folder is None:
        return call.project
    return await project_given(call.access, folder)


def complete(offers: Callable[["Call"], Awaitable[dict[str, str]]], typed: str) -> list["CompletionItem"]:
    """`offers` gives each value with its description."""
    import asyncio

    from click.shell_completion import CompletionItem

    async def ask() -> dict[str, str]:
        async with open_call() as call:
            return await offers(call)

    try:
        found = asyncio.run(ask())
    except RethreadError:  # the command itself will report it
        return []
    return [
        CompletionItem(value, help=" ".join(visible(about).split()))
        for value, about in found.items()
        if value.startswith(typed) and re.fullmatch(_PLAIN_WORD, value)
    ][:_MOST_COMPLETIONS]


def complete_thread(_context: click.Context, _parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    async def offers(call: "Call") -> dict[str, str]:
        from ..api.history.threads import recent_threads, threads_starting_with

        if typed:
            found = await threads_starting_with(call.access, typed)
        else:
            found, _ = await recent_threads(call.access, _MOST_COMPLETIONS, call.project)
        return {thread.name: thread.title or "" for thread in found}

    return complete(offers, typed)


class _Folder(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # as from an unset shell variable, which would pass for the current folder
            self.fail("it is empty. For the current folder, write a dot.", param, ctx)
        return super().convert(value, param, ctx)


def _known_client(_context: click.Context, _parameter: click.Parameter, given: str | None) -> str | None:
    if given is None:
        return None
    from ..api.history.threads import client_names

    names = client_names()
    if given.lower() not in names:
        raise click.BadParameter(f"choose from {', '.join(names)}.")
    return given.lower()


thread_option = click.option(
    "--thread", "-t", metavar="THREAD", shell_complete=complete_thread, help="A thread's name, or the start of it."
)
thread_argument = click.argument("name", metavar="[THREAD]", required=False, shell_complete=complete_thread)
folder_option = partial(
    click.option, "--project", "-p", "folder", type=_Folder(file_okay=False, path_type=Path), metavar="FOLDER"
)
project_option = folder_option(help="The project around this folder, or one that a chat named.")
owner_option = click.option("--owner", metavar="NAME", help="Only this owner's threads, on a self-hosted server.")
since_option = click.option("--since", metavar="WHEN", help="Not before this, such as 2027-01-31, yesterday or 2h.")
until_option = click.option("--until", metavar="WHEN", help="Not after this.")
all_option = click.option("--all", "-a", "everywhere", is_flag=True, help="Every project.")
client_option = click.option(
    "--client",
    metavar="NAME",
    callback=_known_client,
    help="Only threads of this client, as `threads` names it.",
)
