"""A chat is in no folder, so it joins a project by name."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from ...compaction.text import one_line, shorten, show_call
from ...storage.errors import RethreadError
from ...storage.remotes import normalised
from ..calls.access import Access
from ..projects.folders import is_excluded, project_of
from ..wording import listed

_LONGEST_NAME = 80


class NamedProject(Struct, frozen=True):
    place: str  # a folder, or else only a name
    remote: str = ""

    @property
    def name(self) -> str:
        return PureWindowsPath(self.place).name  # which reads either system's paths

    def answers_to(self, name: str) -> bool:
        """By its folder or its remote, in full or by their last parts."""
        wanted = _comparable(normalised(name) or name)
        return any(f"/{_comparable(one)}".endswith(f"/{wanted}") for one in (self.place, self.remote) if one)


async def project_named(access: Access, name: str, *, may_create: bool = False) -> NamedProject:
    name, excluded = name.strip(), access.settings.privacy.exclude
    known = [NamedProject(*row) for row in await access.store.threads.projects(access.owner)]
    known = [project for project in known if not is_excluded(project.place, excluded)]
    found = [one for one in known if one.place == name] or [one for one in known if one.answers_to(name)]
    if len(found := _without_clones(found)) == 1:
        return found[0]
    if found:
        raise RethreadError(f"Several projects answer to {name!r}. Ask the user, and pass one in full:{_list(found)}")
    if not may_create:
        known.sort(key=lambda one: -SequenceMatcher(None, _comparable(one.name), _comparable(name[:200])).ratio())
        start = show_call("thread_hint", project=shorten(name, _LONGEST_NAME), new_project=True)
        others = f"The projects are:{_list(_without_clones(known))}\n" if known else "There are no projects yet. "
        raise RethreadError(f"No project is named {name[:200]!r}. {others}If the user wants a new one: {start}")
    is_plain = name.isprintable() and NamedProject(name).name == name and not access.store.packer.clean(name)[1]
    if not is_plain or not 0 < len(name) <= _LONGEST_NAME:
        raise RethreadError(f"A new project's name is 1 to {_LONGEST_NAME} characters, and no path or secret.")
    return NamedProject(name)


async def project_given(access: Access, folder: Path) -> str:
    """For `--project`. A mistyped name must not stand for the repository that the user is in."""
    for stored in (str(folder), *[str(folder.resolve())] * (not folder.is_dir())):
        if stored.isprintable() and await access.store.threads.ids(access.owner, project=stored):
            return stored
    if folder.is_dir():
        return project_of(str(folder.absolute()))
    raise RethreadError(f"{folder} is neither a folder nor a stored project. `rethread threads --all` shows those.")


def _without_clones(projects: Sequence[NamedProject]) -> list[NamedProject]:
    """Those that share a folder or a remote are one project, for which the first stands."""
    distinct, seen = [], set[str]()
    for project in projects:
        marks = {project.place, project.remote} - {""}
        if seen.isdisjoint(marks):
            distinct.append(project)
        seen |= marks
    return distinct


def _list(projects: Sequence[NamedProject]) -> str:
    return listed([one_line(one.place + (f" ({one.remote})" if one.remote else "")) for one in projects])


def _comparable(name: str) -> str:
    return name.replace("\\", "/").strip("/").casefold()
