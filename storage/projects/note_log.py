"""What a project's notes hold, as a pure function of their versions.

A version stores only the text that it adds, and replaces only the version that its writer saw. So two that were
written apart, as on two machines, both stay.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter

from ..records import Note

_TIME = attrgetter("logical_time")


class NoteLog:
    def __init__(self, versions: Iterable[Note]) -> None:
        """They come in the order of their logical times."""
        self.versions: defaultdict[str, list[Note]] = defaultdict(list)  # by path; version n is the nth
        for version in versions:
            self.versions[version.path].append(version)

    def paths(self) -> list[str]:
        """Newest first, with those that are deleted."""
        return sorted(self.versions, key=lambda path: self.versions[path][-1].logical_time, reverse=True)

    def in_order(self) -> list[Note]:
        return sorted(chain(*self.versions.values()), key=_TIME)

    def history(self, path: str) -> list[Note]:
        """Every version of a note, with those that it had under the paths that it was renamed from."""
        wanted, found = {path}, []
        for version in reversed(self.in_order()):
            if version.path in wanted:
                found.append(version)
                wanted.add(version.renamed_from)
        return found[::-1]

    def ends(self, path: str, count: int | None = None) -> list[int]:
        """Of so many versions, the places of those that no other replaces."""
        places = range(len(self.versions.get(path, ())) if count is None else count)
        replaced = {self._replaced_by(path, place) for place in places}
        return [place for place in places if place not in replaced]

    def open_ends(self, path: str, count: int | None = None) -> list[Note]:
        """Those of the ends that are not deletions. There are several if two were written apart."""
        ends = (self.versions[path][place] for place in self.ends(path, count))
        return [version for version in ends if version.action != "delete"]

    def parts(self, path: str, count: int | None = None) -> list[Note]:
        """The versions whose texts make up the note, oldest first. None if it is deleted."""
        waiting, seen, parts = [(path, place) for place in self.ends(path, count)], set(), []
        while waiting:
            path, place = step = waiting.pop()
            if place < 0 or step in seen:
                continue
            seen.add(step)
            version = self.versions[path][place]
            if version.action in ("write", "append"):
                parts.append(version)
            if version.action == "append":
                waiting.append((path, self._replaced_by(path, place)))
            elif version.action == "restore":
                waiting += [(path, end) for end in self.ends(path, self.before_deletion(path, place))]
            elif version.action == "rename":
                origin = version.renamed_from
                written = bisect_left(self.versions.get(origin, ()), version.logical_time, key=_TIME)
                waiting += [(origin, end) for end in self.ends(origin, self.before_deletion(origin, written))]
        return sorted(parts, key=_TIME)

    def before_deletion(self, path: str, count: int) -> int:
        """How many of so many versions there are without the deletions at their end."""
        while count and self.versions[path][count - 1].action == "delete":
            count -= 1
        return count

    def paths_by_part(self) -> dict[int, str]:
        """For the id of each part of a note that stands, that note's path. A rename leaves the part's own behind."""
        return {part.id: path for path in self.versions for part in self.parts(path)}

    def superseded(self) -> list[Note]:
        standing = self.paths_by_part()
        return [version for version in self.in_order() if version.id not in standing]

    def _replaced_by(self, path: str, place: int) -> int:
        """The place of the version that its writer saw, or of the one before if that was forgotten. -1 for none."""
        versions = self.versions[path]
        return bisect_right(versions, versions[place].replaces, hi=place, key=_TIME) - 1
