"""What a tool call does. Tools are known by their verbs and their arguments, not by any client's names for them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise, takewhile
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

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
_BACKGROUND_ARGUMENTS = ("run_in_background", "is_background")
_REMOTE_ARGUMENTS = ("repo", "repository", "project_id")  # beside which a path is not of a file here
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
    export set man mkdir chmod""".split()  # noqa: SIM905
)
_EDITING = re.compile(r"edit|write|patch|replace|create|insert|(?<!re)move|rename|save|diff", re.IGNORECASE)
_REHEARSAL = re.compile(
    r" --(?:dry-run(?!=none|=false)|help|list|plan|collect-only)(?![\w-])| (?:-h|--version)$| (?:migrate|db)[ :]status"
    r"|^git (?:(?:push|clean) (?:\S+ )*-[a-z]*n|apply .*--(?:check|stat)"
    r"|tag(?: -\S+)*$|tag .*-(?:l|contains|points-at) )"
)
_SHELLS = frozenset(["bash", "sh", "zsh", "ssh"])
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
    kind: tuple[str, ...] = ()  # its programs and their verbs, whatever they act on
    folder: str = ""
    changed: tuple[str, ...] = ()
    changed_first: tuple[str, ...] = ()  # before any program that may have failed
    defined: tuple[str, ...] = ()  # the functions and types that an edit adds
    hides_status: bool = False
    in_background: bool = False
    process: str = ""  # the running command that it waits for


def read_call(tool: str, arguments: Any) -> Call:
    named = arguments if isinstance(arguments, dict) else {}
    text = show_arguments(arguments)[:_CHARACTERS_READ]
    folder = _first(named, _FOLDER_ARGUMENTS)
    folder = folder if isinstance(folder, str) and len(folder) < LONGEST_PATH else ""
    name, script, paths = tool.rpartition("__")[2], _script_in(arguments), list(_paths(named))
    if paths and script.isidentifier():  # an editor tool, whose `command` says what it does
        name, script = script, ""
    is_edit = bool(_EDITING.search(name)) and not script and not _first(named, _REMOTE_ARGUMENTS)
    is_patch = is_edit or ("*** Begin Patch" in text and "apply_patch" in text and "prompt" not in named)
    changed = (paths or _DIFFED_FILE.findall(text)) if is_edit else []
    changed = changed or (_PATCHED_FILE.findall(text) if is_patch else [])
    located = tuple(within(folder, path.strip()) for path in changed[:_MOST_PATHS])
    if located and not (script and isinstance(arguments, str)):  # a program may both patch and run commands
        return Call("edit", _brief([name, *located]), changed=located, defined=defined_in(changed_lines(arguments)))
    if script:
        call = _read_script(script, folder, in_background=_first(named, _BACKGROUND_ARGUMENTS) is True)
        return replace(call, changed=located + call.changed) if located else call
    values = [show_arguments(value)[:_TEXT_BYTES] for value in named.values()] if named else [text[:_TEXT_BYTES]]
    is_sql = "sql" in tool or "sql" in named
    is_action = _effect_of(_NAME_PART.findall(name)) == "action" or (is_sql and _CHANGING_SQL.search(text))
    if is_delegation := {"description", "prompt"} <= named.keys():
        values = [str(named["description"])]
    process = named.get("session_id")
    return Call(
        "action" if is_action else "run" if is_delegation else "look",
        _brief([name, *values]),
        subject=(name, *(value for value in values if " " not in value)),
        kind=(name,),
        process=str(process) if isinstance(process, int) else "",
    )


def _read_script(script: str, folder: str, *, in_background: bool) -> Call:
    commands = list(commands_in(script, folder))
    effects: list[Effect] = [
        _strongest(_effect_of_command(one, script) for one in _inner(command)) for command in commands
    ]
    effect, harmless = _strongest(effects), len(list(takewhile("look".__eq__, effects)))
    telling = [command for command, own in zip(commands, effects, strict=True) if own == effect]
    kinds = {
        tuple(_NUMBER.sub("", word) for word in command.words[:3]): command for command in telling
    }  # twenty replies need not all be shown
    text = _joined(kinds.values()) + f" (and {len(telling) - len(kinds)} like it)" * (len(kinds) < len(telling))
    whole = _joined(commands)
    is_awaited = any(command.program == "wait" for command in commands)
    return Call(
        effect,
        whole if effect == "look" else text,
        whole,
        subject=tuple(word for command in telling for word in command.words if not word.startswith("-")),
        kind=tuple(dict.fromkeys(word for one in telling for word in (one.program, _verb(_name_parts(one))))),
        folder=telling[-1].folder if telling else folder,
        changed=_written(commands),
        changed_first=_written(commands[:harmless]),
        hides_status=any(command.hides_status for command in telling),
        in_background=in_background or (not is_awaited and any(command.ending == "&" for command in telling[-1:])),
    )


def _inner(command: Command) -> Iterable[Command]:
    """What a shell is given to run, here or on another machine; else the command itself."""
    is_given_script = command.program in _SHELLS and command.words[-1][0] in "'\"" and " " in command.words[-1]
    return commands_in(command.words[-1][1:-1]) if is_given_script else [command]


def _strongest(effects: Iterable[Effect]) -> Effect:
    found: list[Effect] = [*effects, "look"]
    return min(found, key=get_args(Effect).index)


def _written(commands: Iterable[Command]) -> tuple[str, ...]:
    return tuple(islice((path for command in commands for path in command.written), _MOST_PATHS))


def _joined(commands: Iterable[Command]) -> str:
    return _brief([word for command in commands for word in (*command.words, command.ending)][:-1]).replace(" ; ", "; ")


def _effect_of_command(command: Command, script: str) -> Effect:
    program, words = command.program, command.words
    bare = " ".join(word if word == unquoted(word) else "''" for word in words)
    if not words or program in _READERS or command.only_writes or _REHEARSAL.search(bare):
        return "look"
    if _ACTION_BY_OPTION.match(" ".join(words)) or (program in _DATABASE_CLIENTS and _CHANGING_SQL.search(script)):
        return "action"
    if program == "git":  # whose other commands only look or stage
        return "action" if _EFFECTS.get(next(_subcommands(command), "")) == "action" else "look"
    return "check" if "--check" in words else _effect_of(_name_parts(command)) or "run"


def _subcommands(command: Command) -> Iterator[str]:
    operands = (word for before, word in pairwise(command.words) if before not in ("-C", "-n", "--with"))
    return (word.rpartition("/")[2] for word in islice(filter(_SUBCOMMAND.fullmatch, operands), 3))


def _name_parts(command: Command) -> list[str]:
    return _NAME_PART.findall(" ".join([command.program, *_subcommands(command)]))


def _verb(words: list[str]) -> str:
    return next(filter(_EFFECTS.__contains__, map(str.lower, words)), "")


def _effect_of(words: list[str]) -> Effect | None:
    fallback: Effect | None = None if _WEAKER_VERBS.isdisjoint(map(str.lower, words)) else "action"
    return _EFFECTS[verb] if (verb := _verb(words)) else fallback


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
