"""What a call's arguments ask for, whichever way its tool spells that."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Struct

from ..bodies import show_arguments
from .shell import LONGEST_PATH, within

MOST_PATHS = 40

_CHARACTERS_READ = 60_000

_PATH_ARGUMENT = re.compile(r"(?:\w*_?paths?|(?:\w+_)?file(?:s|_?name)?)", re.IGNORECASE)
_COMMAND_ARGUMENTS = ("command", "cmd", "CommandLine")
_FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "directory")
_BACKGROUND_ARGUMENTS = ("run_in_background", "is_background")
_REMOTE_ARGUMENTS = ("repo", "repository", "project_id")  # beside which a path is not of a file here
_SCRIPTED_COMMAND = re.compile(r"""\bcmd"?: ?("(?:[^"\\]|\\.)*+")""")
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\n\\\"`]|\\(?!n[@+*\- ])){1,300})")
_DIFFED_FILE = re.compile(r"\n\+\+\+ b/([^\n\t]{1,300})")
_EDITING = re.compile(r"edit|write|patch|replace|create|insert|(?<!re)move|rename|save|diff", re.IGNORECASE)


class Request(Struct, frozen=True):
    name: str  # of the tool without its server, or of an editor tool's command
    named: dict[str, Any]
    text: str  # the start of all the arguments
    script: str
    folder: str
    edited: tuple[str, ...]
    only_edits: bool  # a program may both patch and run commands

    @property
    def in_background(self) -> bool:
        return _first(self.named, _BACKGROUND_ARGUMENTS) is True


def read_request(tool: str, arguments: Any) -> Request:
    named = arguments if isinstance(arguments, dict) else {}
    text = show_arguments(arguments)[:_CHARACTERS_READ]
    folder = _first(named, _FOLDER_ARGUMENTS)
    folder = folder if isinstance(folder, str) and len(folder) < LONGEST_PATH else ""
    name, script, paths = tool.rpartition("__")[2], script_in(arguments), list(_paths(named))
    if paths and script.isidentifier():  # an editor tool, whose `command` says what it does
        name, script = script, ""
    is_edit = bool(_EDITING.search(name)) and not script and not _first(named, _REMOTE_ARGUMENTS)
    is_patch = is_edit or ("*** Begin Patch" in text and "apply_patch" in text and "prompt" not in named)
    changed = (paths or _DIFFED_FILE.findall(text)) if is_edit else []
    changed = changed or (_PATCHED_FILE.findall(text) if is_patch else [])
    located = tuple(within(folder, path.strip()) for path in changed[:MOST_PATHS])
    only_edits = bool(located) and not (script and isinstance(arguments, str))
    return Request(name, named, text, script, folder, located, only_edits)


def script_in(arguments: Any) -> str:
    """The shell command in a call's arguments, or in a program that calls the tools itself."""
    if isinstance(arguments, str):
        with suppress(ValueError):
            return "\n".join(map(json.loads, _SCRIPTED_COMMAND.findall(arguments[:_CHARACTERS_READ])))
    command = _first(arguments, _COMMAND_ARGUMENTS) if isinstance(arguments, dict) else None
    if isinstance(command, list):
        is_script = len(command) == 3 and command[1] in ("-c", "-lc", "-Command")
        return str(command[2]) if is_script else " ".join(map(str, command))
    return command if isinstance(command, str) else ""


def _first(arguments: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((arguments[name] for name in names if name in arguments), None)


def _paths(arguments: dict[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        is_path = name not in _FOLDER_ARGUMENTS and len(name) < 40 and _PATH_ARGUMENT.fullmatch(name)
        for member in islice(value, MOST_PATHS) if isinstance(value, list) else [value]:
            if isinstance(member, dict):
                yield from _paths(member)
            elif is_path and isinstance(member, str) and 0 < len(member) < LONGEST_PATH and "\n" not in member:
                yield member
