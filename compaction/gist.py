"""What a hint needs of an item, worked out once. Tools are known by shape, not by name."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..storage.bodies import show_arguments
from ..storage.records import Cue, Item, Kind, NewItem
from .cues import GAP, cue_excerpt
from .shell import LONGEST_PATH, effects_of, within
from .text import ELLIPSIS, byte_length

_SCANNED_CHARACTERS = 64_000  # more than any client shows its model of one result
_MOST_NAMES = 300
_MOST_PATHS = 40
_EXCERPT_BYTES = 240
_CORE_BYTES = 100

_PATH_ARGUMENT = re.compile(r"(?:\w*_?paths?|(?:\w+_)?file(?:s|_?name)?)", re.IGNORECASE)
_COMMAND_ARGUMENTS = ("command", "cmd", "CommandLine")
_FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "directory")
_CHANGING = re.compile(r"edit|write|patch|replace|create|insert|delete|remove|move|rename|save|diff", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\n\\\"`]|\\(?!n[@+*\- ])){1,300})")
_DIFFED_FILE = re.compile(r"\n\+\+\+ b/([^\n\t]{1,300})")
_EXIT_CODE = re.compile(
    r"(?:^|(?:Process|Command) |<|\")(?i:exit(?:ed with)?[ _]?(?:code|status)|returncode)\W{1,3}(\d)", re.M
)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d{1,20})", re.M)
_EXTENSION = re.compile(
    r"\.(?:pyi?|go|mod|sum|rs|[cm]?[jt]sx?|json[lc]?|mdx?|rst|txt|toml|ya?ml|ini|cfg|conf|lock|sh|ps1|bat|sql|html?"
    r"|s?css|vue|svelte|astro|java|kts?|gradle|scala|swift|dart|[ch]|[ch]pp|cc|cs|csproj|rb|php|exs?|hs|lua|zig|nix"
    r"|proto|graphql|prisma|tf|xml|[ct]sv|ipynb|tex|log|patch|tmpl|png|jpe?g|svg|pdf)\b(?!\(|\.\w)"
)
_PLAIN_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_REVERSED_STEM = re.compile(r"[\w.-]{1,56}+(?![\w.*-])", re.ASCII)


class Gist(Struct, frozen=True, array_like=True, omit_defaults=True):
    names: tuple[str, ...] = ()  # bare file names, wherever they stand
    command: int = 0  # a checksum, to know the same command when it is run again
    read: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    failed: bool = False
    edits_open_file: bool = False
    excerpt: str = ""  # of a message with a cue: the sentences that hold it, and their neighbours
    core: str = ""  # the least of those that still says it
    process: str = ""  # that a result left running, or that a call waits for


KINDS_WITH_GIST: tuple[Kind, ...] = ("message", "call", "result", "task", "summary", "context")

_NOTHING = Gist()
_decode = msgspec.json.Decoder(Gist).decode


def gist_of(item: Item) -> Gist:
    return read_gist(write_gist(item) if item.gist is None else item.gist)


def read_gist(stored: str | None) -> Gist:
    return _decode(stored) if stored else _NOTHING


def write_gist(item: NewItem | Item) -> str:
    """Of an item that is already redacted."""
    if item.echo or item.kind not in KINDS_WITH_GIST:
        return ""
    try:
        gist = _of_call(item) if item.kind == "call" else _of_text(item)
    except RecursionError:  # arguments nested hundreds deep are still stored
        return ""
    if gist.read or gist.changed:  # these are files whatever their extension
        opened = filter(_PLAIN_NAME.fullmatch, (path.rpartition("/")[2] for path in (*gist.changed, *gist.read)))
        gist = replace(gist, names=tuple(dict.fromkeys([*opened, *gist.names])))
    return "" if gist == _NOTHING else msgspec.json.encode(gist).decode()


def file_names(text: str) -> tuple[str, ...]:
    text = text[:_SCANNED_CHARACTERS]
    backwards, names = text[::-1], {}
    for extension in _EXTENSION.finditer(text):
        if stem := _REVERSED_STEM.match(backwards, len(text) - extension.start()):
            names[text[len(text) - stem.end() : extension.end()]] = None
            if len(names) == _MOST_NAMES:
                break
    return tuple(name for name in names if name[0] != "-" and ".." not in name)


def command_of(arguments: Any) -> str:
    """The shell command in a call's arguments, if there is one."""
    command = _first(arguments, _COMMAND_ARGUMENTS) if isinstance(arguments, dict) else None
    if isinstance(command, list):
        is_script = len(command) == 3 and command[1] in ("-c", "-lc", "-Command")
        return str(command[2]) if is_script else " ".join(map(str, command))
    return command if isinstance(command, str) else ""


def _of_text(item: NewItem | Item) -> Gist:
    text = item.text
    if item.kind == "result":
        # Clients put the code before the output or after it.
        ends = f"{text[:140]}\n{text[-100:]}"
        code = _EXIT_CODE.search(ends) if "xit" in ends or "returncode" in ends else None
        running = _STILL_RUNNING.search(text, 0, 140)
        failed = bool(item.failed or (code and code[1] != "0"))
        return Gist(file_names(text), failed=failed, process=running[1] if running else "")
    if not item.cues & (Cue.REVERSAL | Cue.STANDING_INSTRUCTION):
        return Gist(file_names(text))
    return Gist(file_names(text), excerpt=_excerpt(text, _EXCERPT_BYTES), core=_excerpt(text, _CORE_BYTES))


def _excerpt(text: str, size: int) -> str:
    excerpt = cue_excerpt(text, size)
    if byte_length(excerpt) > size:
        excerpt = cue_excerpt(text, size * len(excerpt) // byte_length(excerpt))
    whole, part = text.strip(), excerpt.strip()
    before, after = (not whole.startswith(part.partition(GAP)[0]), not whole.endswith(part.rpartition(GAP)[2]))
    return f"{ELLIPSIS * before}{part}{ELLIPSIS * after}".encode(errors="replace").decode()


def _of_call(call: NewItem | Item) -> Gist:
    text, tool = show_arguments(call.arguments), call.tool or ""
    names = file_names(text)
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    folder = _first(arguments, _FOLDER_ARGUMENTS)
    folder = folder if isinstance(folder, str) and len(folder) < LONGEST_PATH else ""
    paths, command = list(_paths(arguments)), command_of(arguments)
    # An editor tool has a path, and its `command` says what it does there.
    changes = bool(_CHANGING.search(command if paths and command.isidentifier() else tool))
    if command and not command.isidentifier():
        paths = []
    if not paths:
        paths = _PATCHED_FILE.findall(text) or (_DIFFED_FILE.findall(text) if changes else [])
        changes = bool(paths)
    located = tuple(within(folder, path.strip()) for path in paths[:_MOST_PATHS])
    if changes:
        return Gist(names, changed=located)
    if paths:
        return Gist(names, read=tuple(path for path in located if "." in path.rpartition("/")[2][1:]))
    if not command:
        process = arguments.get("session_id")
        process = str(process) if isinstance(process, int) else ""
        return Gist(names, edits_open_file=tool in ("edit", "insert"), process=process)
    effects = effects_of(command, folder)
    checksum = 0 if effects.is_search else crc32(command.encode(errors="replace"))
    return Gist(names, checksum, tuple(effects.read[:_MOST_PATHS]), tuple(effects.changed[:_MOST_PATHS]))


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
