"""Knowing one file under the many paths by which edits name it."""

import os
from pathlib import Path

from ...storage.calls.shell import is_absolute, within
from ..projects.folders import project_of


def in_project(path: str, project: str) -> str:
    """With forward slashes, and from the project's root if it is inside."""
    path, root = within("", path), within("", project).rstrip("/") + "/"
    return path[len(root) :] if is_absolute(root) and _folded(path, root).startswith(_folded(root, root)) else path


def in_checkout(path: str, project: str) -> str:
    """The same for a file in one of the project's worktrees on this machine. Any other path stays as it is."""
    is_local = Path(path).is_absolute() and not within("", path).startswith(
        "//"
    )  # to look at a share is to log in to it
    for folder in Path(path).parents if is_local else ():
        if os.path.lexists(folder / ".git"):
            return in_project(path, str(folder)) if project_of(str(folder)) == project else path
    return path


def is_same_file(asked: str, edited: str, project: str) -> bool:
    """Both are as `in_project` gives them. A thread does not record its worktree, so that is told from the path."""
    asked, edited = (_folded(path, project, edited) for path in (asked.removeprefix("~/"), edited))
    if not ends_with(edited, asked, project):
        return False
    folder = edited.removesuffix(asked)
    return not folder or "worktrees/" in folder or (is_absolute(folder) and "/" in asked)


def ends_with(edited: str, asked: str, project: str) -> bool:
    return _folded(f"/{edited}", project, edited).endswith(_folded(f"/{asked}", project, edited))


def _folded(path: str, *neighbours: str) -> str:
    """Windows ignores case."""
    return path.lower() if any(one[1:2] == ":" or one.startswith(("//", "\\\\")) for one in neighbours) else path
