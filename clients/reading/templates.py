"""Finding the command behind a prompt, for clients that record only what its template expands to."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...storage.records import NewItem
from .speakers import context, split_item, task, user_message

Template = tuple[str, str]  # a command's name and its text
ANYTHING = "!`…`"  # as in a template, where it stands for a shell command's output

_FRONT_MATTER = re.compile(r"\A---\n.*?^---\n", re.DOTALL | re.MULTILINE)
_PLACEHOLDER = re.compile(r"(\$(?:ARGUMENTS|@|\d+|\{[@\d][^}]*\})|!`[^`]+`)")
_ALL_ARGUMENTS = ("$ARGUMENTS", "$@")
_FEWEST_CHARACTERS = 30  # of a template's own. Someone could well type a shorter one by chance


def split_command(prompt: NewItem, command: str | None) -> list[NewItem]:
    """`command` is what the user typed for a prompt: None if the prompt itself, and empty if a program sent it."""
    if command is None or prompt.text in command:
        return [prompt]
    return split_item(prompt, [context(prompt.text), user_message(command)] if command else [task(prompt.text)])


def templates_in(folders: Iterable[Path]) -> Iterator[Template]:
    for folder in folders:
        with suppress(OSError, ValueError):
            for path in sorted(folder.rglob("*.md")):
                with suppress(OSError, ValueError):
                    yield path.relative_to(folder).with_suffix("").as_posix(), _body(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1000)
def _body(path: Path, changed_at: int) -> str:
    return _FRONT_MATTER.sub("", path.read_text(encoding="utf-8-sig"))


def find_command(prompt: str, templates: Iterable[Template]) -> str | None:
    prompt = prompt.replace("\r\n", "\n").strip()
    for name, template in sorted(templates, key=lambda one: -len(one[1])):  # one may begin with another
        if (arguments := _arguments(prompt, template.strip())) is not None:
            return f"/{name} {arguments}".rstrip()
    return None


def _arguments(prompt: str, template: str) -> str | None:
    """What fills a template's places, and any that follow it. None if the prompt is not made from it."""
    opening, *rest = _PLACEHOLDER.split(template)
    places, pieces = rest[::2], [piece.strip() for piece in rest[1::2]]
    if len(opening) + sum(map(len, pieces)) < _FEWEST_CHARACTERS or not prompt.startswith(opening.rstrip()):
        return None
    done, given = len(opening.rstrip()), dict[str, str]()
    for number, (place, piece) in enumerate(zip(places, pieces, strict=True), start=1):
        # The last piece is found from the end, since an argument may hold it too.
        if (start := (prompt.rfind if number == len(places) else prompt.find)(piece, done)) < 0:
            return None
        if place.startswith("$"):
            given.setdefault(place, prompt[done:start].strip())
        done = start + len(piece)
    everything = [given[place] for place in _ALL_ARGUMENTS if place in given][:1]
    return " ".join(filter(None, [*(everything or map(given.get, sorted(given))), prompt[done:].strip()]))
