"""Write the pages under reference/ from the code: python docs/generate.py"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import msgspec

from rethread.api.settings import Settings, variable_for
from rethread.api.tools.catalogue import TOOLS, Tool
from rethread.api.tools.chat.catalogue import CHAT_TOOLS
from rethread.cli import command

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- Written by docs/generate.py. -->"

TOOLS_OPENING = """# Tools

Each description below is the one that the model sees.

Replies are plain text of at most 10,000 bytes. A cut reply says what is missing and gives the call that continues.
An error starts with `Error:`, says what to do, and changes nothing. An unknown argument is an error.
Every tool also takes:

| Argument | Meaning |
|---|---|
| `thread` | [The thread](threads.md#which-thread-is-calling), where the client does not say |
| `max_bytes` | The reply's cap, from 1,000 to 40,000. `compact` with `format="messages"` ignores it |
"""

SETTINGS_OPENING = """# Settings

Settings come from `config.toml` in the [data folder](../your-data.md#where-it-is-kept), and from the environment,
which wins. None is required. A running server reads them at its first call.

```toml
[budget]
context_window = 128000

[privacy]
exclude = ["~/work/confidential"]
```

| Variable | Meaning |
|---|---|
| `RETHREAD_HOME` | The data folder |
| `RETHREAD_THREAD` | The thread of calls that name none, over stdio |
| `RETHREAD_DATABASE_URL` | A [PostgreSQL](postgres.md) database to use as the store |
| `RETHREAD_TOKEN` | The token with which `rethread sync URL` [joins a server](sync.md) |
| `RETHREAD_TABLE_KEY` | Any setting below, such as `{example}`. A list is separated as `PATH` is |
"""


def tools_page() -> Iterator[str]:
    yield TOOLS_OPENING
    yield from tool_sections(TOOLS.values(), "##")
    yield "## In a chat\n\nA [chat](chats.md) is offered these in place of the tools with the same names.\n"
    yield from tool_sections((tool for name, tool in CHAT_TOOLS.items() if tool is not TOOLS[name]), "###")


def tool_sections(tools: Iterable[Tool], level: str) -> Iterator[str]:
    for tool in tools:
        yield f"{level} `{tool.name}`\n\n{tool.description}\n"
        parameters = tool.parameters.values()
        if parameters:
            yield "| Argument | Type | Default |\n|---|---|---|"
            for parameter in parameters:
                schema = tool.schema["properties"][parameter.name]
                kind = ", ".join(f"`{choice}`" for choice in schema.get("enum", ())) or schema["type"]
                default = "required" if parameter.default is parameter.empty else shown(parameter.default)
                yield f"| `{parameter.name}` | {kind} | {default} |"
            yield ""


def commands_page() -> Iterator[str]:
    yield "# Commands\n"
    yield from help_texts(click.Context(command, info_name="rethread", terminal_width=100))


def help_texts(context: click.Context) -> Iterator[str]:
    yield f"## `{context.command_path}`\n\n```text\n{context.get_help()}\n```\n"
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if (inner := group.get_command(context, name)) and not inner.hidden:
                yield from help_texts(click.Context(inner, parent=context, info_name=name))


def settings_page() -> Iterator[str]:
    yield SETTINGS_OPENING.format(example=variable_for("budget", "context_window"))
    for table in msgspec.structs.fields(Settings):
        yield f"## `[{table.name}]`\n\n| Key | Default | Meaning |\n|---|---|---|"
        schema = msgspec.json.schema(table.type)["$defs"][table.type.__name__]["properties"]
        for key, default in msgspec.structs.asdict(table.type()).items():
            choices = ", ".join(f"`{choice}`" for choice in schema[key].get("enum", ()))
            yield f"| `{key}` | {shown(default)} | {schema[key]['description']}{choices and f' One of {choices}.'} |"
        yield ""


def shown(default: object) -> str:
    return "" if default in (None, "", ()) else f"`{json.dumps(default)}`"


def pages() -> dict[Path, str]:
    parts = {"tools.md": tools_page(), "commands.md": commands_page(), "settings.md": settings_page()}
    return {FOLDER / name: "\n".join([NOTICE, "", *lines]) for name, lines in parts.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
