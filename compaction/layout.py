"""Sharing a fixed number of bytes among sections, so that no long text crowds out the rest."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct

from .text import byte_length, shorten_around

_UNLIMITED = 1 << 30
_FILLER_SHARE = 0.6  # of all bytes: past this, long texts are worth more than further names
_SHORTEST_ROOT = 12  # a shorter one saves too little to be worth a second pair of braces
_NAME = re.compile(r"[\w.-]+\w", re.ASCII)


class Line(Struct):
    """Our label, then a text that may be shortened: to `least` bytes at worst, to `usual` if room is tight."""

    label: str
    text: str = ""
    least: int = 80
    usual: int = 200
    tail_share: float = 0
    kept: Sequence[str] = ()  # stretches of the text that are the last to be cut
    granted: int = 0

    def render(self) -> str:
        if not self.text:
            return self.label
        return f'{self.label}"{shorten_around(self.text, self.granted, self.kept, tail_share=self.tail_share)}"'


class Turn(Enum):
    """When a section gets spare bytes, wherever it stands."""

    FIRST = auto()
    BEFORE_FILLER = auto()
    AFTER_FILLER = auto()


class Section(Struct):
    """Lines in order of importance. Those that do not fit are counted."""

    heading: str
    lines: list[Line]
    share: int = 0  # bytes that it gets before any other section gets more than its own share
    rest: str | None = ""  # the call that shows the others; None if they go uncounted
    separator: str = "\n"
    unlisted: int = 0  # lines known to exist but not offered
    turn: Turn = Turn.FIRST
    shown: int = 0

    def render(self) -> str:
        parts = [*self._parts(), self._count_of_rest(self.shown)]
        body = self.separator.join(filter(None, parts))
        return f"{self.heading}{body}\n"

    def admit(self, room: int) -> int:
        """Show further lines at their shortest, and return the most bytes that this takes."""
        spent = 0
        counted = self._cost(self._count_of_rest(self.shown))
        for line in self.lines[self.shown :]:
            line.granted = min(line.least, byte_length(line.text))
            still_counted = self._cost(self._count_of_rest(self.shown + 1))
            cost = self._cost_of_next(line) + still_counted - counted
            if spent + cost > room:
                break
            spent, counted = spent + cost, still_counted
            self.shown += 1
        return spent

    def lengthen(self, room: int, *, fully: bool = False) -> int:
        """Let shown lines grow evenly, and return the most bytes that this takes."""
        lines = self.lines[: self.shown]
        wishes = [min(byte_length(line.text), _UNLIMITED if fully else line.usual) - line.granted for line in lines]
        wanting = sorted((pair for pair in zip(wishes, lines, strict=True) if pair[0] > 0), key=lambda pair: pair[0])
        spent = 0
        for place, (wish, line) in enumerate(wanting):
            extra = max(0, min(wish, (room - spent) // (len(wanting) - place)))
            line.granted += extra
            spent += extra
        return spent

    def _parts(self) -> list[str]:
        return [line.render() for line in self.lines[: self.shown]]

    def _count_of_rest(self, shown: int) -> str:
        left = len(self.lines) - shown + self.unlisted
        return f"(+{left} more{self.rest and ': ' + self.rest})" if left and self.rest is not None else ""

    def _cost_of_next(self, line: Line) -> int:
        return self._cost(line.label) + (line.granted + len('""') if line.text else 0)

    def _cost(self, part: str) -> int:
        return byte_length(part) + len(self.separator) if part else 0


class Paths(Section):
    """Each label is a path. In a long list a folder is written once, as in a shell: `src/{a.py,b.py}`."""

    root: str | None = None  # the folder that encloses most of them; None if the list is short enough as it is

    def __post_init__(self) -> None:
        paths = [line.label for line in self.lines]
        if sum(map(len, paths)) > self.share:
            folders = Counter(path[: slash.end()] for path in paths for slash in re.finditer("/", path))
            root = max(folders, key=lambda folder: len(folder) * (folders[folder] - 1), default="")
            self.root = root if len(root) >= _SHORTEST_ROOT and folders[root] > 1 else ""

    def _parts(self) -> list[str]:
        paths = super()._parts()
        if not self.root:
            return paths if self.root is None else _by_folder(paths)
        inside = _by_folder([path.removeprefix(self.root) for path in paths if path.startswith(self.root)])
        outside = _by_folder([path for path in paths if not path.startswith(self.root)])
        return [_braced(self.root, inside, self.separator), *outside]

    def _cost_of_next(self, line: Line) -> int:
        if self.root is None:
            return self._cost(line.label)
        shown, folder = [earlier.label for earlier in self.lines[: self.shown]], _folder_of(line.label)
        if folder not in map(_folder_of, shown):
            is_open = any(path.startswith(self.root) for path in shown)
            folder = self.root if is_open and line.label.startswith(self.root) else ""
        return self._cost(line.label) - byte_length(folder) + len("{}")


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _by_folder(paths: Sequence[str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for path in paths:
        names.setdefault(_folder_of(path), []).append(path.rpartition("/")[2])
    loose = names.pop("", [])
    return [*loose, *(_braced(folder, inside, ",") for folder, inside in names.items())]


def _braced(folder: str, members: list[str], separator: str) -> str:
    return f"{folder}{{{separator.join(members)}}}" if members[1:] else "".join(folder + only for only in members)


class Filler(Struct, frozen=True):
    """File names for the bytes that are left over. Those that the text already shows are left out."""

    heading: str = ""
    names: Sequence[str] = ()

    def render(self, text: str, room: int) -> str:
        shown, chosen = set(_NAME.findall(text)), []
        room -= len(self.heading)
        for name in self.names:
            if name not in shown:
                if (room := room - len(name) - 1) < 0:
                    break
                chosen.append(name)
        return f"{self.heading}{' '.join(chosen)}\n" if chosen else ""


def lay_out(sections: Sequence[Section], limit: int, filler: Filler) -> str:
    """Each section gets its share; spare bytes go to the earlier ones, then to the filler, then to long texts."""
    sections = [section for section in sections if section.lines]
    while (room := limit - sum(byte_length(section.render()) + 1 for section in sections)) < 0:
        if not sections:
            return ""
        sections.pop()
    scale = min(1, room / max(1, sum(section.share for section in sections)))
    for section in sections:
        share = min(room, int(section.share * scale))
        spent = section.admit(share)
        room -= spent + section.lengthen(share - spent)
    for turn in Turn:
        if turn is Turn.AFTER_FILLER:
            room -= len(filler.render("", min(room, int(limit * _FILLER_SHARE))))
        for section in sections:
            if section.turn is turn:
                room -= section.admit(room)
                room -= section.lengthen(room)
    for section in sections:
        room -= section.lengthen(room, fully=True)
    text = "".join(section.render() for section in sections)
    return text + filler.render(text, limit - byte_length(text))
