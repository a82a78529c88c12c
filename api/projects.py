"""Which project a folder belongs to, and whether it is excluded."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..clients.base import Client

_PATTERN_OR_VARIABLE = re.compile(r"[*?\[{]|\$\w|%\w+%")


def working_folder() -> str:
    """Empty if it was deleted, as a worktree can be under a running agent."""
    try:
        return str(Path.cwd())
    except FileNotFoundError:
        return ""


def project_of(folder: str) -> str:
    """The main checkout of the git repository around a folder, else the folder itself."""
    path = Path(folder)
    project = _root_of(path) if path.is_absolute() else folder  # a relative one is from another system
    return str(project).encode(errors="replace").decode()  # a folder's name need not be text that we can store


def _root_of(path: Path) -> Path:
    with suppress(OSError, ValueError):
        path = path.resolve()
        for candidate in (path, *path.parents):
            marker = candidate / ".git"
            if marker.is_dir():
                return candidate
            if marker.is_file():
                return _main_checkout(marker)
    return path


def _main_checkout(marker: Path) -> Path:
    """A worktree's `.git` is a file that points to `worktrees/NAME` in the repository's own."""
    target = (marker.parent / marker.read_text(encoding="utf-8").removeprefix("gitdir:").strip()).resolve()
    if target.parent.name != "worktrees":  # a submodule
        return marker.parent
    repository = target.parent.parent
    return repository.parent if repository.name == ".git" else repository


def excluded_folder(entry: str) -> Path:
    """The folder that an entry of `privacy.exclude` names. One that would silently exclude nothing is an error."""
    path = Path(os.path.expanduser(entry))  # noqa: PTH111 - Path's raises on an unknown user
    if _PATTERN_OR_VARIABLE.search(entry) and not os.path.lexists(path):
        raise ValueError(f"`exclude` takes no wildcards or variables, as in {entry!r}; a folder covers all inside it")
    if not path.is_absolute() or "\0" in entry:
        raise ValueError(f"`exclude` takes folders by their full path or from `~/`, and {entry!r} is neither")
    return Path(os.path.realpath(path))


def is_excluded(folder: str, excluded: Iterable[str]) -> bool:
    roots = [_comparable(excluded_folder(entry)) for entry in excluded]
    if not roots or not Path(folder).is_absolute() or "\0" in folder:  # then it is no folder of this system
        return False
    places = (os.path.realpath(folder), project_of(folder))
    return any(_comparable(place).is_relative_to(root) for place in places for root in roots)


def is_transcript_excluded(client: Client, path: Path, folder: str, excluded: Iterable[str]) -> bool:
    """`folder` is the one that the transcript names, if any."""
    if folder:
        return is_excluded(folder, excluded)
    return any(client.may_come_from(path, excluded_folder(entry)) for entry in excluded)


def _comparable(path: Path | str) -> Path:
    """macOS ignores letter case, and unlike on Windows, paths do not know it."""
    return Path(str(path).casefold() if sys.platform == "darwin" else path)
