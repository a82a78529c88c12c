"""What a client wants in its settings, as data, and the text that follows from it. Nothing here writes a file."""

import re
import shlex
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct

from ...storage.errors import RethreadError
from .jsonc import JsonText, Keys

if TYPE_CHECKING:
    from .toml_text import TomlText

# What tells our entries from the user's: they run Rethread. A mere mention, as in a folder's name, is not enough.
RUNS_RETHREAD = r"rethread(?:\.cli|\.exe|-mcp)?['\"]? (?:serve|hook)\b"
ANYTHING = ""
# For a client with no hooks, where recovery rests on the model's habits.
STANDING_INSTRUCTIONS = (
    "In a long task, keep checkpoint.md current with Rethread's write_note, and pass the thread name that it returns "
    "to every Rethread tool. When I cancel or change something, call record_decision. After the conversation was "
    "summarised, or when an earlier detail is missing, call thread_hint, then search_history."
)

_BOM = "\ufeff"
_POWERSHELL_QUOTE = "['\u2018-\u201b]"  # curly ones count too


class Installation(Struct, frozen=True):
    """How a client is to start this copy of Rethread."""

    command: tuple[str, ...]  # absolute; a subcommand follows it
    home: Path  # the data folder
    env: Mapping[str, str]  # for the server, since clients pass on little of their own environment
    reset: bool = False
    platform: str = sys.platform

    @property
    def server(self) -> dict[str, Any]:
        """The entry that most clients take under `mcpServers`."""
        return {"command": self.command[0], "args": [*self.command[1:], "serve"], "env": dict(self.env)}

    def hook_command(self, client: str) -> list[str]:
        return [*self.command, "hook", client, "--home", str(self.home)]

    def hook_line(self, client: str) -> str:
        """The same, for a client that hands it to a shell: on Windows, to PowerShell."""
        if self.platform != "win32":
            return shlex.join(self.hook_command(client))
        words = (re.sub(_POWERSHELL_QUOTE, r"\g<0>\g<0>", word) for word in self.hook_command(client))
        return "& " + " ".join(word if word.isalpha() else f"'{word}'" for word in words)


class Entry(Struct, frozen=True):
    """A key of ours, or with no value, one that must go. What the user added inside it stays."""

    keys: tuple[str, ...]
    value: Any
    mark: str = RUNS_RETHREAD  # a pattern that the strings of a value hold if it is ours
    if_taken: Literal["refuse", "yield", "replace"] = "refuse"  # what installing does with a value that is not


class ListEntry(Struct, frozen=True):
    """Our one element of a JSON list that the user shares, or with no value, one that must go."""

    keys: tuple[str, ...]
    value: Any
    mark: str = RUNS_RETHREAD
    placeholder: Any = None  # left in its place if others follow, for a client that knows elements by their position


class Default(Struct, frozen=True):
    """A key that the file needs. It is never changed or removed."""

    keys: tuple[str, ...]
    value: Any


class SharedFile(Struct, frozen=True):
    """A file of the user's: TOML if its name says so, else JSON with or without comments."""

    path: Path
    settings: Sequence[Entry | ListEntry | Default]

    def edited(self, before: str | None, *, remove: bool = False) -> str | None:
        """The text with our settings in it, or out of it. None stands for no file. One that exists always stays."""
        original = (before or "").removeprefix(_BOM)
        is_crlf = "\r\n" in original and original.count("\r\n") == original.count("\n")
        try:
            document = _parsed(self.path, original.replace("\r\n", "\n") if is_crlf else original)
            data = document.data()
            needed = {setting.keys for setting in self.settings if isinstance(setting, Default)}
            for setting in reversed(self.settings) if remove else self.settings:
                found = _value_at(document.data(), setting.keys)
                _apply(document, setting, found, None if remove else setting.value)
                if found:
                    _prune(document, setting.keys, needed)
        except (ValueError, RecursionError) as error:
            raise RethreadError(f"{self.path} was left alone: {error}. Correct it, then try again.") from error
        if document.data() == data:
            return before
        bom = _BOM if before and before.startswith(_BOM) else ""
        return bom + (document.text.replace("\n", "\r\n") if is_crlf else document.text)


class OwnFile(Struct, frozen=True):
    """A file that is wholly ours, or with no text, one that must go."""

    path: Path
    text: str | None
    mark: str = "(?i)rethread"

    def edited(self, before: str | None, *, remove: bool = False) -> str | None:
        wanted = None if remove else self.text
        if not before or before == self.text or re.search(self.mark, before):
            return wanted
        if wanted is None:
            return before
        raise RethreadError(f"{self.path} was left alone: it is not Rethread's. Rename it, then try again.")


PlannedFile = SharedFile | OwnFile
Document: TypeAlias = "JsonText | TomlText"


def server_entry(installation: Installation, **options: object) -> Entry:
    """As most clients take it."""
    return Entry(("mcpServers", "rethread"), {**installation.server, **options})


def current_value(path: Path, *keys: str) -> Any:
    """What a client's file holds there now. None too if it cannot be read, which an edit would report."""
    try:
        return _value_at(_parsed(path, path.read_text(encoding="utf-8-sig")).data(), keys)
    except (OSError, ValueError, RecursionError):
        return None


def switched_off(path: Path, *switches: tuple[str, ...], off: bool = False) -> list[str]:
    """What to tell the user of each of these settings that has the value `off`."""
    names = (".".join(keys) for keys in switches if current_value(path, *keys) is off)
    advice = "which keeps Rethread from working. Remove that line."
    return [f"`{name}` is {str(off).lower()} in {path}, {advice}" for name in names]


def position_of(entry: ListEntry, path: Path) -> tuple[int, bool]:
    """Where our element stands in its list, or will, and whether it is there yet."""
    elements = found if isinstance(found := current_value(path, *entry.keys), list) else []
    ours = (index for index, element in enumerate(elements) if _is_ours(element, entry))
    return (index := next(ours, len(elements))), index < len(elements)


def _parsed(path: Path, text: str) -> Document:
    if path.suffix != ".toml":
        return JsonText(text)
    from .toml_text import TomlText

    return TomlText(text)


def _apply(document: Document, setting: Entry | ListEntry | Default, found: Any, wanted: Any) -> None:
    keys = setting.keys
    if isinstance(setting, ListEntry):
        _apply_to_list(document, setting, found, wanted)
    elif found is None:
        _put(document, keys, wanted)
    elif isinstance(setting, Default):
        return
    elif _is_ours(found, setting) or (wanted is not None and setting.if_taken == "replace"):
        _put(document, keys, wanted)
    elif wanted is not None and setting.if_taken == "refuse":
        raise ValueError(f"`{'.'.join(keys)}` is taken by something other than Rethread, which needs that name")


def _apply_to_list(document: Document, entry: ListEntry, found: Any, wanted: Any) -> None:
    if found is None:
        _put(document, entry.keys, wanted and [wanted])
        return
    if not isinstance(found, list):
        raise ValueError(f"`{'.'.join(entry.keys)}` is not a list")
    ours = [index for index, element in enumerate(found) if _is_ours(element, entry)]
    for index in reversed(ours[wanted is not None :]):
        if entry.placeholder is not None and index < len(found) - 1:
            document.set((*entry.keys, index), entry.placeholder)
        else:
            document.delete((*entry.keys, index))
    if wanted is not None and not (ours and found[ours[0]] == wanted):
        document.set((*entry.keys, ours[0] if ours else len(found)), wanted)


def _put(document: Document, keys: Keys, value: Any) -> None:
    """Merge a value in, making its parents; or for None take it out."""
    data = document.data()
    found = _value_at(data, keys)
    if value is None:
        if found is not None:
            document.delete(keys)
    elif isinstance(found, dict) and isinstance(value, dict):
        for key, inner in value.items():
            _put(document, (*keys, key), inner)
    elif _value_at(data, keys[:-1]) is None:
        _put(document, keys[:-1], {keys[-1]: value})
    elif found != value:
        document.set(keys, value)


def _prune(document: Document, keys: Keys, needed: Container[Keys]) -> None:
    """Take out the lists and tables that the removal of a setting has left empty."""
    while keys and keys not in needed:
        if _value_at(document.data(), keys) in ([], {}) and document.is_only_ours(keys):
            document.delete(keys)
        keys = keys[:-1]


def _value_at(data: Any, keys: Keys) -> Any:
    for depth, key in enumerate(keys):
        if isinstance(data, list) and isinstance(key, int):
            data = data[key]
        elif isinstance(data, dict):
            data = data.get(key)
        elif data is not None:
            raise ValueError(f"`{'.'.join(map(str, keys[:depth])) or 'its top level'}` does not hold named settings")
    return data


def _is_ours(value: Any, setting: Entry | ListEntry) -> bool:
    if value == setting.value:
        return True
    if isinstance(value, dict) and "command" in value:  # which a tidy-minded tool may have sorted after `args`
        value = {"command": None, "args": None, **value}
    return bool(re.search(setting.mark, " ".join(_strings(value))))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
