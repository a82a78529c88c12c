"""Which project a folder belongs to."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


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


def is_excluded(folder: str, excluded: Iterable[str]) -> bool:
    roots = [Path(root).expanduser().resolve() for root in excluded]
    places = (Path(folder).resolve(), Path(project_of(folder))) if roots and folder else ()
    return any(place.is_relative_to(root) for place in places for root in roots)
