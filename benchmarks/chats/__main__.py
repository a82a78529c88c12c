"""Does a model in Claude Desktop's chat save in time, and recover unprompted?

A model with a clean context and a shell plays the assistant. `start` opens a scenario's first chat in a folder of its
own. Once that has ended, `start` on the same folder opens the later chat, which is for another model. `mark` scores
the folders by code.
"""

import argparse
import json
import shlex
import sys
from pathlib import Path

from . import relay
from .trial import Trial, scenarios

_INTRODUCTION = """You are Claude, the assistant in a chat in the Claude Desktop app. You have these tools.

{tools}

To call a tool:      {command} call {folder} TOOL 'JSON ARGUMENTS'
To answer the user:  {command} reply {folder} 'TEXT'
In place of the last argument, - reads it from standard input. An answer ends your turn, and prints what comes next.

User: {message}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for run, names in ((start, ["scenario"]), (call, ["tool", "arguments"]), (reply, ["text"])):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        command.add_argument("folder", type=lambda name: Path(name).resolve())
        for name in names:
            command.add_argument(name)
    commands.choices["start"].add_argument(
        "--no-instructions", action="store_true", help="leave out the server's instructions, as Desktop is said to"
    )
    marking = commands.add_parser("mark")
    marking.set_defaults(run=mark)
    marking.add_argument("folders", type=Path, nargs="+")
    options = vars(parser.parse_args())
    print(options.pop("run")(**options))


def start(folder: Path, scenario: str, no_instructions: bool) -> str:
    if scenario not in scenarios():
        sys.exit(f"The scenarios are: {', '.join(scenarios())}.")
    trial = Trial.open_chat(folder, scenario)
    others = trial.scenario.get("between" if trial.chats[1:] else "before", [])
    offered = relay.ask(folder, others=others)
    trial.others += offered["others"]
    trial.save()
    blocks = [] if no_instructions else [f"The server's instructions: {offered['instructions']}"]
    blocks += [f"{name}: {text}\nArguments: {json.dumps(schema)}" for name, text, schema in offered["tools"]]
    command = f"cd {shlex.quote(str(relay.CHECKOUT))} && {shlex.quote(sys.executable)} -m {__package__}"
    return _INTRODUCTION.format(
        tools="\n\n".join(blocks), command=command, folder=shlex.quote(str(folder)), message=trial.message
    )


def call(folder: Path, tool: str, arguments: str) -> str:
    trial = Trial.in_progress(folder)
    try:
        given = dict(json.loads(_given(arguments)))
    except (ValueError, TypeError) as error:
        sys.exit(f"The arguments must be a JSON object: {error}")
    text = relay.ask(folder, tool=tool, arguments=given)["text"]
    trial.chats[-1].append({"tool": tool, "arguments": given, "result": text})
    trial.save()
    return text


def reply(folder: Path, text: str) -> str:
    trial = Trial.in_progress(folder)
    trial.chats[-1].append({"reply": _given(text)})
    if not trial.message and not trial.chats[1:]:
        from .marks import saved_in

        trial.saved = saved_in(trial)
    trial.save()
    if trial.message:
        return f"User: {trial.message}"
    relay.stop(folder)
    return "The user has closed the chat. There is nothing more to do."


def mark(folders: list[Path]) -> str:
    from .marks import report

    return report([Trial.load(folder) for folder in folders])


def _given(argument: str) -> str:
    return sys.stdin.read() if argument == "-" else argument


if __name__ == "__main__":
    main()
