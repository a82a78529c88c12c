"""What a tool call does. Tools are known by their verbs and their arguments, not by any client's names for them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, Literal, get_args

from msgspec import Struct

from ...storage.bodies import show_arguments
from ..text import inert, shorten
from .edits import changed_lines, defined_in
from .shell import LONGEST_PATH, Command, commands_in, unquoted, within

Effect = Literal["action", "check", "run", "edit", "look"]  # a script has the first that any of its commands has

_CHARACTERS_READ = 60_000
_MOST_PATHS = 40
_TEXT_BYTES = 170
_WORD_BYTES = 80

_PATH_ARGUMENT = re.compile(r"(?:\w*_?paths?|(?:\w+_)?file(?:s|_?name)?)", re.IGNORECASE)
_COMMAND_ARGUMENTS = ("command", "cmd", "CommandLine")
_FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "directory")
_SCRIPTED_COMMAND = re.compile(r"""\bcmd"?: ?("(?:[^"\\]|\\.)*+")""")
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\n\\\"`]|\\(?!n[@+*\- ])){1,300})")
_DIFFED_FILE = re.compile(r"\n\+\+\+ b/([^\n\t]{1,300})")
_NUMBER = re.compile(r"\d+")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+")
_SUBCOMMAND = re.compile(r"[\w:]+(?:-\w+)?|\S+\.(?:sh|py|js|ts|ps1)")

# The first of these words in a tool's name, or in a program and its subcommands, tells what it does.
_VERBS: dict[Effect, str] = {
    "look": """get list ls view show status read search find fetch log logs diff describe query ask glob grep info help
        capture checks history current plan todo base""",
    "check": """test tests pytest unittest vitest jest rspec tox lint clippy ruff eslint check typecheck tsc mypy
        pyright vet build compile validate verify""",
    "action": """commit push merge rebase revert reset cherry-pick tag publish deploy upload migrate upgrade downgrade
        rollback apply destroy delete remove rm rmdir drop dropdb createdb truncate create close reopen comment reply
        review post send edit update save set insert write move rename cancel approve submit restart pay charge refund
        book schedule transfer install uninstall scp rsync snapshot backup""",
}
_EFFECTS: dict[str, Effect] = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
# These count only where no verb does, as in `make release` and `add_label`, but not in `gh release list`.
_WEAKER_VERBS = frozenset(["release", "add"])
_READERS = frozenset(
    """cat head tail nl less more bat open type get-content ls find fd tree wc sort uniq cut tr grep egrep rg ag
    select-string sed awk jq echo printf pwd which command sleep true date ps stat file diff test [ for while done fi
    export set xargs mkdir chmod""".split()  # noqa: SIM905
)
_EDITING = re.compile(r"edit|write|patch|replace|create|insert|delete|remove|move|rename|save|diff", re.IGNORECASE)
_REHEARSAL = re.compile(r"--dry-run(?:=\w+)?|--help|--list")
# Actions that no verb gives away: a new branch, a request that writes, a statement that changes a database.
_ACTION_BY_OPTION = re.compile(
    r"git (?:checkout -[bB]|switch -[cC]|branch -[dDm]|clean -|stash(?:$| pop))"
    r"|(?:curl|gh api|glab api)\b(?!.*(?:-X ?GET|--method GET|graphql(?!.*mutation)))"
    r".* (?:(?:-X ?|--method |--request )(?:POST|PUT|PATCH|DELETE)|-[dF] |-f \w+=|--(?:data|json|field|raw-field)\b)",
    re.DOTALL,
)
_DATABASE_CLIENTS = frozenset(["psql", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd"])
_CHANGING_SQL = re.compile(
    r"\b(?:insert into|update \S+ set|delete from|truncate|(?:drop|alter|create) (?:table|index|database|schema))\b",
    re.IGNORECASE,
)


class Call(Struct, frozen=True):
    effect: Effect  # an action must not be repeated, a check passes or fails, and a run is any other program
    text: str  # of a script, only the commands that have that effect
    whole: str = ""  # all of a script, any part of which may be what failed
    subject: tuple[str, ...] = ()  # its program and operands, to know it when it is run again
    changed: tuple[str, ...] = ()
    defined: tuple[str, ...] = ()  # the functions and types that an edit adds
    hides_status: bool = False
    process: str = ""  # the running command that it waits for


def read_call(tool: str, arguments: Any) -> Call:
    named = arguments if isinstance(arguments, dict) else {}
    text = show_arguments(arguments)[:_CHARACTERS_READ]
    folder = _first(named, _FOLDER_ARGUMENTS)
    folder = folder if isinstance(folder, str) and len(folder) < LONGEST_PATH else ""
    name, script, paths = tool.rpartition("__")[2], _script_in(arguments), list(_paths(named))
    if paths and script.isidentifier():  # an editor tool, whose `command` says what it does
        name, script = script, ""
    is_edit = bool(_EDITING.search(name)) and not script
    changed = (paths or _DIFFED_FILE.findall(text)) if is_edit else []
    if changed := changed or _PATCHED_FILE.findall(text):
        located = tuple(within(folder, path.strip()) for path in changed[:_MOST_PATHS])
        return Call("edit", _brief([name, *located]), changed=located, defined=defined_in(changed_lines(arguments)))
    if script:
        return _read_script(script, folder)
    values = [show_arguments(value)[:_TEXT_BYTES] for value in named.values()] if named else [text[:_TEXT_BYTES]]
    is_action = _effect_of(_NAME_PART.findall(name)) == "action" or ("sql" in name and _CHANGING_SQL.search(text))
    if is_delegation := {"description", "prompt"} <= named.keys():
        values = [str(named["description"])]
    process = named.get("session_id")
    return Call(
        "action" if is_action else "run" if is_delegation else "look",
        _brief([name, *values]),
        subject=(name, *values[:1]),
        process=str(process) if isinstance(process, int) else "",
    )


def _read_script(script: str, folder: str) -> Call:
    commands = list(commands_in(script, folder))
    effects: list[Effect] = [_effect_of_command(command, script) for command in commands]
    changed = tuple(islice((path for command in commands for path in command.written), _MOST_PATHS))
    effect: Effect = min(effects, key=get_args(Effect).index) if effects else "look"
    telling = [command for command, own in zip(commands, effects, strict=True) if own == effect]
    kinds = {
        tuple(_NUMBER.sub("", word) for word in command.words[:3]): command for command in telling
    }  # twenty replies need not all be shown
    text = _joined(kinds.values()) + f" (and {len(telling) - len(kinds)} like it)" * (len(kinds) < len(telling))
    whole = _joined(commands)
    subject = tuple(word for command in telling for word in command.words if not word.startswith("-"))
    hides_status = any(command.hides_status for command in telling)
    return Call(effect, whole if effect == "look" else text, whole, subject, changed, hides_status=hides_status)


def _joined(commands: Iterable[Command]) -> str:
    return _brief([word for command in commands for word in (*command.words, command.ending)][:-1]).replace(" ; ", "; ")


def _effect_of_command(command: Command, script: str) -> Effect:
    program, words = command.program, command.words
    if not words or program in _READERS or command.written or any(map(_REHEARSAL.fullmatch, words)):
        return "look"
    if _ACTION_BY_OPTION.match(" ".join(words)) or (program in _DATABASE_CLIENTS and _CHANGING_SQL.search(script)):
        return "action"
    operands = (word for before, word in pairwise(words) if before != "-C" and _SUBCOMMAND.fullmatch(word))
    subcommands = [word.rpartition("/")[2] for word in islice(operands, 3)]
    if program == "git":  # whose other commands only look or stage, and whose `tag` alone lists
        verb = next(iter(subcommands), "")
        return "action" if _EFFECTS.get(verb) == "action" and words[-1] not in ("tag", "-l") else "look"
    return _effect_of(_NAME_PART.findall(" ".join([program, *subcommands]))) or "run"


def _effect_of(words: list[str]) -> Effect | None:
    words = [word.lower() for word in words]
    fallback: Effect | None = None if _WEAKER_VERBS.isdisjoint(words) else "action"
    verb = next(filter(_EFFECTS.__contains__, words), None)
    return _EFFECTS[verb] if verb else fallback


def _script_in(arguments: Any) -> str:
    """The shell command in a call's arguments, or in a program that calls the tools itself."""
    if isinstance(arguments, str):
        with suppress(ValueError):
            return "\n".join(map(json.loads, _SCRIPTED_COMMAND.findall(arguments[:_CHARACTERS_READ])))
    command = _first(arguments, _COMMAND_ARGUMENTS) if isinstance(arguments, dict) else None
    if isinstance(command, list):
        is_script = len(command) == 3 and command[1] in ("-c", "-lc", "-Command")
        return str(command[2]) if is_script else " ".join(map(str, command))
    return command if isinstance(command, str) else ""


def _brief(words: Iterable[str]) -> str:
    shortened = (
        shorten(inert(word[: 4 * _WORD_BYTES]), _WORD_BYTES, tail_share=0 if " " in unquoted(word) else 0.7)
        for word in islice(words, _TEXT_BYTES // 2)
    )
    return shorten(" ".join(filter(None, shortened)), _TEXT_BYTES)


def _first(arguments: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((arguments[name] for name in names if name in arguments), None)


def _paths(arguments: dict[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        is_path = name not in _FOLDER_ARGUMENTS and len(name) < 40 and _PATH_ARGUMENT.fullmatch(name)
        for member in islice(value, _MOST_PATHS) if isinstance(value, list) else [value]:
            if isinstance(member, dict):
                yield from _paths(member)
            elif is_path and isinstance(member, str) and 0 < len(member) < LONGEST_PATH and "\n" not in member:
                yield member
