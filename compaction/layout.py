"""Sharing a fixed number of bytes among sections, so that no long text crowds out the rest."""

from collections.abc import Sequence

from msgspec import Struct

from .text import byte_length, shorten

_UNLIMITED = 1 << 30


class Line(Struct):
    """Our label, then a text that may be shortened: to `least` bytes at worst, to `usual` if room is tight."""

    label: str
    text: str = ""
    least: int = 80
    usual: int = 200
    quoted: bool = True
    tail_share: float = 0
    granted: int = 0

    def render(self) -> str:
        text = shorten(self.text, self.granted, tail_share=self.tail_share)
        return f'{self.label}"{text}"' if self.quoted and self.text else self.label + text


class Section(Struct):
    """Lines in order of importance. Those that do not fit are counted."""

    heading: str
    lines: list[Line]
    share: int = 0  # bytes that it gets before any other section gets more than its own share
    rest: str = ""  # the call that shows the others
    separator: str = "\n"
    unlisted: int = 0  # lines known to exist but not offered
    filler: bool = False  # takes only what all others leave, and is dropped without a count
    shown: int = 0

    def render(self) -> str:
        parts = [line.render() for line in self.lines[: self.shown]]
        if count := self.count_of_rest(self.shown):
            parts.append(count)
        return self.heading + self.separator.join(parts) + "\n" if parts else ""

    def count_of_rest(self, shown: int) -> str:
        left = len(self.lines) - shown + self.unlisted
        return f"(+{left} more{self.rest and ': ' + self.rest})" if left and not self.filler else ""

    def admit(self, room: int) -> int:
        """Show further lines at their shortest, and return the bytes that this took."""
        spent = 0
        for line in self.lines[self.shown :]:
            line.granted = min(line.least, byte_length(line.text))
            cost = self._cost(line.render()) + self._cost(self.count_of_rest(self.shown + 1))
            cost -= self._cost(self.count_of_rest(self.shown))
            if self.filler and not self.shown:
                cost += byte_length(self.heading)
            if spent + cost > room:
                break
            spent += cost
            self.shown += 1
        return spent

    def lengthen(self, room: int, *, fully: bool = False) -> int:
        """Let shown lines grow evenly, and return the bytes that this took."""
        lines = self.lines[: self.shown]
        wishes = [min(byte_length(line.text), _UNLIMITED if fully else line.usual) - line.granted for line in lines]
        wanting = sorted((pair for pair in zip(wishes, lines, strict=True) if pair[0] > 0), key=lambda pair: pair[0])
        spent = 0
        for place, (wish, line) in enumerate(wanting):
            extra = max(0, min(wish, (room - spent) // (len(wanting) - place)))
            line.granted += extra
            spent += extra
        return spent

    def _cost(self, part: str) -> int:
        return byte_length(part) + len(self.separator) if part else 0


def lay_out(sections: Sequence[Section], limit: int) -> str:
    """Each section gets its share; spare bytes go to the earlier ones, then to fillers, then to long texts."""
    main = [section for section in sections if section.lines and not section.filler]
    while (room := limit - sum(byte_length(section.render()) + 1 for section in main)) < 0:
        if not main:
            return ""
        main.pop()
    fillers = [section for section in sections if section.filler]
    scale = min(1, room / max(1, sum(section.share for section in main)))
    for section in main:
        share = min(room, int(section.share * scale))
        spent = section.admit(share)
        room -= spent + section.lengthen(share - spent)
    for section in main + fillers:
        room -= section.admit(room)
        room -= section.lengthen(room)
    for section in main:
        room -= section.lengthen(room, fully=True)
    kept = {id(section) for section in main + fillers}
    return "".join(section.render() for section in sections if id(section) in kept)
