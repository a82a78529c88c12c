"""Which project a folder belongs to, and whether it is excluded."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...clients.base import Conversation, Reader
from ...clients.reading.jsonl import UNREADABLE_FILE
from ...storage.remotes import normalised

_PATTERN_OR_VARIABLE = re.compile(r"[*?\[{]|\$\w|%\w+%")
_REMOTE = re.compile(r"^\s*url = (.+)", re.MULTILINE)
_REPOSITORY_DEPTH = 3  # how far below an excluded folder its repositories are looked for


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


def project_of_transcript(reader: Reader, path: Path) -> str:
    """From its opening, none of which is stored. Empty if that does not say."""
    with suppress(*UNREADABLE_FILE):
        for batch in reader.read(path, None):
            return project_of(batch.conversation.folder)
    return ""


def branch_of(folder: str) -> str:
    """The git branch that is checked out around a folder. Empty if there is none."""
    with suppress(OSError, ValueError):
        if Path(folder).is_absolute() and (marker := _git_marker(Path(folder).resolve())):
            head = ((_linked(marker) if marker.is_file() else marker) / "HEAD").read_text(encoding="utf-8")
            return head.partition("ref: refs/heads/")[2].strip().removeprefix(".invalid")  # as with reftable
    return ""


def _git_marker(path: Path) -> Path | None:
    return next((marker for folder in (path, *path.parents) if (marker := folder / ".git").exists()), None)


def _linked(marker: Path) -> Path:
    return (marker.parent / marker.read_text(encoding="utf-8").removeprefix("gitdir:").strip()).resolve()


def _root_of(path: Path) -> Path:
    with suppress(OSError, ValueError):
        path = path.resolve()
        if marker := _git_marker(path):
            return _main_checkout(marker) if marker.is_file() else marker.parent
    return path


def _main_checkout(marker: Path) -> Path:
    """A worktree's `.git` is a file that points to `worktrees/NAME` in the repository's own."""
    target = _linked(marker)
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


def is_transcript_excluded(reader: Reader, path: Path, conversation: Conversation, excluded: Sequence[str]) -> bool:
    roots = map(excluded_folder, excluded)
    if not conversation.folder:
        return any(reader.may_come_from(path, root) for root in roots)
    if is_excluded(conversation.folder, excluded) or is_excluded(conversation.checkout, excluded):
        return True
    return not os.path.lexists(conversation.folder) and any(
        _had_worktree(git_folder, conversation) for root in roots for git_folder in _git_folders(root)
    )


@cache
def _git_folders(root: Path) -> list[Path]:
    return [found for depth in range(_REPOSITORY_DEPTH + 1) for found in root.glob("*/" * depth + ".git")]


def _had_worktree(git_folder: Path, conversation: Conversation) -> bool:
    """Git lists a deleted worktree until it is pruned. After that, only a remote in common can tell."""
    with suppress(OSError, ValueError):
        folder = _comparable(os.path.realpath(conversation.folder))
        for entry in git_folder.glob("worktrees/*/gitdir"):
            marker = (entry.parent / entry.read_text(encoding="utf-8").strip()).resolve()
            if folder.is_relative_to(_comparable(marker.parent)):
                return True
        remotes = _REMOTE.findall((git_folder / "config").read_text(encoding="utf-8"))
        return (normalised(conversation.remote) or conversation.remote) in (normalised(one) or one for one in remotes)
    return False


def _comparable(path: Path | str) -> Path:
    """macOS ignores letter case, and unlike on Windows, paths do not know it."""
    return Path(str(path).casefold() if sys.platform == "darwin" else path)
